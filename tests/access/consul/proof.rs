//! `who-can` beside Consul's own authorizer, on seeded random ACLs.

use serde_json::{Value as Json, json};

use super::cluster::{Cluster, text};
use super::column;
use super::random_acls::Random;
use crate::support::Scratch;
use crate::support::http::ask;

/// The most that the endpoint takes at once.
const QUESTIONS: usize = 64;

/// A cluster's snapshot, and what its server answers.
struct Trial {
    scratch: Scratch,
    questions: Vec<Json>,
    /// Each token's accessor, and its answer to each question.
    truth: Vec<(String, Vec<bool>)>,
}

impl Trial {
    /// Every third seed has the default policy allow.
    fn new(seed: u32, tokens: usize) -> Self {
        let cluster = Cluster::bootstrapped();
        if seed.is_multiple_of(3) {
            cluster.allow_by_default();
        }
        let version = text(&cluster.get("agent/self")["Config"]["Version"]);
        let mut random = Random::new(seed, &version);
        let mut tokens = random.tokens(tokens, &cluster);
        tokens.push(cluster.get("acl/token/self"));
        tokens.extend(legacy_token(&cluster));
        let questions: Vec<_> = (0..QUESTIONS).map(|_| random.question()).collect();
        let answers = |token: &Json| {
            let secret = text(&token["SecretID"]);
            let (call, body) = ("POST /v1/internal/acl/authorize", json!(questions));
            let reply = ask(
                &cluster.address,
                call,
                ("X-Consul-Token", &secret),
                &body.to_string(),
            );
            let reply = reply.json();
            let allowed = (0..QUESTIONS).map(|at| reply[at]["Allow"].as_bool().unwrap());
            (text(&token["AccessorID"]), allowed.collect())
        };
        let truth = tokens.iter().map(answers).collect();
        let scratch = cluster.scratch();
        scratch.write(
            "acls.json",
            scratch.run_line("consul snapshot").succeeds().stdout,
        );
        Self {
            scratch,
            questions,
            truth,
        }
    }

    /// The decisions on which gatewright and the server differ.
    fn differences(&self) -> Vec<String> {
        let mut differences = Vec::new();
        for (at, question) in self.questions.iter().enumerate() {
            let [access, resource, name] =
                ["Access", "Resource", "Segment"].map(|field| question[field].as_str().unwrap());
            let command = ["consul", "who-can", "--snapshot", "acls.json", "--json"];
            let flags = ["--access", access, "--resource", resource, "--name", name];
            let answer = self.scratch.run(&[&command[..], &flags].concat());
            let answer = answer.succeeds().json();
            assert_eq!(answer["unknown"], json!([]));
            let allowed = column(&answer["allowed"], "accessor_id");
            for (accessor, truth) in &self.truth {
                if allowed.contains(accessor) != truth[at] {
                    differences.push(format!("{accessor} {question}: Consul says {}", truth[at]));
                }
            }
        }
        differences
    }

    /// How many decisions were compared, and how many of them allow.
    fn prove(&self) -> (usize, usize) {
        let differences = self.differences();
        assert!(
            differences.is_empty(),
            "{}\n{} decisions differ:\n{}",
            self.scratch.read("acls.json"),
            differences.len(),
            differences.join("\n")
        );
        let decisions = || self.truth.iter().flat_map(|(_, answers)| answers);
        (decisions().count(), decisions().filter(|it| **it).count())
    }
}

/// A token with rules of its own, if the server still makes them.
fn legacy_token(cluster: &Cluster) -> Option<Json> {
    let rules = r#"key "a" { policy = "write" } service "" { policy = "read" } operator = "read""#;
    let body = json!({ "Type": "client", "Rules": rules }).to_string();
    let header = ("X-Consul-Token", cluster.token.as_str());
    let reply = ask(&cluster.address, "PUT /v1/acl/create", header, &body);
    let secret = (reply.status() == 200).then(|| text(&reply.json()["ID"]))?;
    let own = || {
        ask(
            &cluster.address,
            "GET /v1/acl/token/self",
            ("X-Consul-Token", &secret),
            "",
        )
    };
    // The leader gives it an accessor a moment later.
    for _ in 0..100 {
        if own().json()["AccessorID"] != "" {
            break;
        }
        std::thread::sleep(std::time::Duration::from_millis(100));
    }
    Some(own().json())
}

#[test]
fn a_sample_of_decisions_equals_the_servers() {
    let (decisions, allowed) = Trial::new(3, 40).prove();
    assert!(allowed > decisions / 2 && allowed < decisions * 9 / 10);

    let trial = Trial::new(1, 60);
    let (decisions, allowed) = trial.prove();
    assert!(allowed > decisions / 10 && allowed < decisions / 2);

    // The comparison notices a wrong answer.
    let snapshot = trial.scratch.read("acls.json").replace("sha256", "was");
    trial
        .scratch
        .write("acls.json", snapshot.replace("s_prefix", "_prefix"));
    assert!(!trial.differences().is_empty());
}

#[test]
#[ignore = "takes minutes: `make proof`"]
fn a_hundred_thousand_decisions_equal_the_servers() {
    let (mut decisions, mut allowed) = (0, 0);
    for seed in 100..115 {
        let counts = Trial::new(seed, 100).prove();
        (decisions, allowed) = (decisions + counts.0, allowed + counts.1);
    }
    println!("Consul: {decisions} decisions, {allowed} of them allow, none differs");
    assert!(decisions >= 100_000);
}
