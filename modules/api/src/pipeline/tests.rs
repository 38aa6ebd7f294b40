//! The pipeline against a plain loop, on a host that is a table of numbers.

use std::sync::atomic::{AtomicUsize, Ordering};

use futures_util::FutureExt;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::Failure;
use crate::host::{
    Environment, Output, Process, Request, Response, Route, RouteError, Script, exchange_in_series,
};

const CELLS: usize = 200;

struct Table {
    cells: parking_lot::Mutex<[u8; CELLS]>,
    writes: parking_lot::Mutex<Vec<(u8, u8)>>,
    round_trips: AtomicUsize,
}

impl Table {
    fn new() -> Arc<Self> {
        Arc::new(Self {
            cells: [0; CELLS].into(),
            writes: Vec::new().into(),
            round_trips: AtomicUsize::new(0),
        })
    }
}

#[async_trait::async_trait]
impl Host for Table {
    fn identity(&self) -> &str {
        "table"
    }

    fn is_local(&self) -> bool {
        false
    }

    fn is_escalated(&self) -> bool {
        false
    }

    async fn script(&self, script: Script) -> Result<Output> {
        let arguments = script.arguments.concat();
        let cell = &mut self.cells.lock()[usize::from(arguments[0])];
        if script.text == "write" {
            *cell = arguments[1];
            self.writes.lock().push((arguments[0], arguments[1]));
        }
        Ok(Output {
            stdout: vec![*cell],
            ..Output::default()
        })
    }

    async fn command(&self, script: Script) -> Result<Output> {
        self.script(script).await
    }

    async fn exchange(&self, requests: Vec<Request>) -> Vec<Result<Response>> {
        self.round_trips.fetch_add(1, Ordering::Relaxed);
        exchange_in_series(self, requests).await
    }

    async fn script_into(
        &self,
        _: Script,
        _: &mut (dyn tokio::io::AsyncWrite + Send + Unpin),
    ) -> Result<Output> {
        unreachable!()
    }

    async fn spawn(&self, _: Script) -> Result<Process> {
        unreachable!()
    }

    async fn environment(&self) -> Result<Arc<Environment>> {
        unreachable!()
    }

    async fn route(&self, _: &str, _: u16) -> Result<Route> {
        unreachable!()
    }

    async fn route_fault(&self) -> Option<RouteError> {
        unreachable!()
    }

    async fn read_file(&self, path: &str) -> Result<Option<Vec<u8>>> {
        Ok(Some(vec![self.cells.lock()[path.len()]]))
    }

    async fn reset(&self) {}
}

/// How an item uses the host, beyond one observation and one last change.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Style {
    Plain,
    ReadsWhilePreparing,
    ReadsOutsideTheQueue,
    FollowsALink,
    WritesTwice,
    Streams,
    FailsOnZero,
}

/// Sets the cell `to` to one more than the cell `from`, unless it has that value.
#[derive(Debug, Clone, Copy)]
struct Task {
    from: u8,
    to: u8,
    style: Style,
}

impl Task {
    async fn run(self, host: Arc<dyn Host>) -> Result<(u8, bool)> {
        let from = match self.style {
            Style::ReadsWhilePreparing => read(&*host, self.from).await?,
            Style::ReadsOutsideTheQueue => host.read_file("a").await?.unwrap()[0],
            _ => self.from,
        };
        observe_ahead(&*host, || self.converge(&*host, from)).await
    }

    async fn converge(self, host: &dyn Host, from: u8) -> Result<(u8, bool)> {
        let (mut source, old) = tokio::try_join!(read(host, from), read(host, self.to))?;
        if self.style == Style::FollowsALink {
            source = read(host, source).await?;
        }
        end_observation(host);
        let new = (source + 1) % 5;
        let write = |cell: u8| Script::new("write").arg([cell, new]);
        let last = match self.style {
            Style::FailsOnZero if source == 0 => return Err(Failure::new("zero")),
            _ if old == new => return Ok((old, false)),
            Style::WritesTwice => {
                host.script(write(from)).await?;
                write(self.to)
            }
            Style::Streams => write(self.to).stream(0, Box::new(tokio::io::empty())),
            _ => write(self.to),
        };
        host.script(last.last()).await?;
        Ok((old, true))
    }
}

async fn read(host: &dyn Host, cell: u8) -> Result<u8> {
    Ok(host.script(Script::new("read").arg([cell])).await?.stdout[0])
}

fn pipelined(table: &Arc<Table>, tasks: &[Task]) -> Vec<Result<(u8, bool)>> {
    let host: Arc<dyn Host> = Arc::<Table>::clone(table);
    let (mut tasks, mut results) = (tasks.iter(), Vec::new());
    let start = |host| Some(tasks.next()?.run(host).boxed());
    let running = run(&host, start, |result| results.push(result));
    running.now_or_never().expect("it waits for nothing");
    results
}

fn any_task() -> impl Strategy<Value = Task> {
    let unusual = prop::sample::select(vec![
        Style::ReadsWhilePreparing,
        Style::ReadsOutsideTheQueue,
        Style::FollowsALink,
        Style::WritesTwice,
        Style::Streams,
        Style::FailsOnZero,
    ]);
    let style = prop_oneof![Just(Style::Plain), unusual];
    (0..8_u8, 0..8_u8, style).prop_map(|(from, to, style)| Task { from, to, style })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 500,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn results_and_writes_are_those_of_a_plain_loop(
        tasks in prop::collection::vec(any_task(), 0..80),
    ) {
        let (plain, table) = (Table::new(), Table::new());
        let alone = |task: &Task| task.run(Arc::<Table>::clone(&plain)).now_or_never().unwrap();
        let expected: Vec<_> = tasks.iter().map(alone).collect();

        prop_assert_eq!(pipelined(&table, &tasks), expected);
        prop_assert_eq!(&*table.writes.lock(), &*plain.writes.lock());
    }
}

fn round_trips(table: &Arc<Table>, cells: impl Iterator<Item = (u8, u8)>) -> usize {
    let style = Style::Plain;
    let tasks: Vec<_> = cells.map(|(from, to)| Task { from, to, style }).collect();
    pipelined(table, &tasks);
    table.round_trips.swap(0, Ordering::Relaxed)
}

#[test]
fn independent_items_take_one_round_trip_to_observe_and_one_to_change() {
    let (table, cells) = (Table::new(), (0..50).map(|cell| (cell, cell + 100)));
    assert_eq!(round_trips(&table, cells.clone()), 2);
    assert_eq!(round_trips(&table, cells), 1);
}

#[test]
fn items_that_each_depend_on_the_one_before_take_one_round_trip_each() {
    assert_eq!(round_trips(&Table::new(), (0..20).map(|_| (0, 0))), 21);
}

#[tokio::test]
async fn two_loops_that_take_locks_in_opposite_orders_both_finish() {
    let (first, second) = (Arc::new(Mutex::new(())), Arc::new(Mutex::new(())));
    let table = Table::new();
    let host: Arc<dyn Host> = Arc::<Table>::clone(&table);
    let increments = async |mutexes: [&Arc<Mutex<()>>; 3]| {
        let mut mutexes = mutexes.into_iter().cloned();
        let start = |host: Arc<dyn Host>| {
            let mutex = mutexes.next()?;
            let cell = u8::from(Arc::ptr_eq(&mutex, &first));
            let (from, to, style) = (cell, cell, Style::Plain);
            let locked = async move {
                let _guard = lock(&*host, mutex).await?;
                tokio::task::yield_now().await;
                Task { from, to, style }.run(host).await
            };
            Some(locked.boxed())
        };
        run(&host, start, |result| assert!(result.is_ok())).await;
    };
    let both = async {
        tokio::join!(
            increments([&first, &second, &first]),
            increments([&second, &first, &second])
        )
    };
    let limit = std::time::Duration::from_secs(60);
    tokio::time::timeout(limit, both).await.unwrap();
    assert_eq!(table.cells.lock()[..2], [3, 3]);
}
