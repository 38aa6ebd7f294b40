//! A small Keystone and Neutron with state, on wiremock, that can be told to misbehave.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value as Json, json};
use tokio::runtime::Runtime;
use wiremock::{Mock, MockServer, Request, ResponseTemplate, matchers};

use crate::support::Scratch;
use crate::with;

const PROJECT: &str = "0123456789abcdef0123456789abcdef";
const MEANING: [&str; 7] = [
    "direction",
    "ethertype",
    "protocol",
    "port_range_min",
    "port_range_max",
    "remote_ip_prefix",
    "remote_group_id",
];

pub(crate) struct Fake {
    pub(crate) url: String,
    state: Arc<Mutex<State>>,
    _server: MockServer,
}

/// What to do with a request in place of simply serving it.
#[derive(Clone)]
pub(crate) enum Trick {
    Instead(ResponseTemplate),
    /// Serve it, and send this answer in place of the true one.
    After(ResponseTemplate),
    /// Somebody else sent the same request a moment earlier.
    Race,
    ExpireToken,
    None,
}

#[derive(Default)]
pub(crate) struct State {
    pub(crate) groups: Vec<Json>,
    pub(crate) rule_quota: Option<usize>,
    /// `METHOD PATH` of each request so far.
    pub(crate) requests: Vec<String>,
    pub(crate) neutron_url: String,
    tricks: VecDeque<(String, Trick)>,
    token: usize,
    ids: usize,
}

impl Fake {
    pub(crate) fn start() -> Self {
        let runtime = Runtime::new().unwrap();
        let server = runtime.block_on(MockServer::builder().start());
        let state = Arc::new(Mutex::new(State {
            neutron_url: server.uri(),
            ..State::default()
        }));
        let shared = Arc::clone(&state);
        let respond = move |request: &Request| shared.lock().unwrap().respond(request);
        runtime.block_on(
            Mock::given(matchers::any())
                .respond_with(respond)
                .mount(&server),
        );
        Self {
            url: server.uri(),
            state,
            _server: server,
        }
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// A folder whose only cloud, `fake`, is this one.
    pub(crate) fn scratch(&self) -> Scratch {
        let auth = json!({ "auth_url": self.url, "user_id": "ann", "password": "open-sesame" });
        let clouds = json!({ "clouds": { "fake": { "auth": auth } } });
        let scratch = Scratch::new();
        scratch.write("clouds.yaml", clouds.to_string());
        scratch
    }

    pub(crate) fn with_group(self, name: &str) -> Self {
        self.state().add_group(&json!({ "name": name }));
        self
    }

    /// Plays `trick` once, after the tricks before it, on a request that starts so.
    pub(crate) fn on(&self, request: &str, trick: Trick) -> &Self {
        self.state().tricks.push_back((request.to_owned(), trick));
        self
    }

    pub(crate) fn count(&self, request: &str) -> usize {
        let requests = &self.state().requests;
        requests.iter().filter(|it| it.starts_with(request)).count()
    }

    /// Each group's name with the sorted first ports of its rules.
    pub(crate) fn ports(&self) -> Vec<(String, Vec<u64>)> {
        let summary = |group: &Json| {
            let ports = rules(group).iter().map(|it| it["port_range_min"].as_u64());
            let mut ports: Vec<_> = ports.map(Option::unwrap_or_default).collect();
            ports.sort_unstable();
            (group["name"].as_str().unwrap().to_owned(), ports)
        };
        self.state().groups.iter().map(summary).collect()
    }
}

impl State {
    fn respond(&mut self, request: &Request) -> ResponseTemplate {
        let line = format!("{} {}", request.method, request.url.path());
        let due = self
            .tricks
            .pop_front_if(|(start, _)| line.starts_with(&**start));
        self.requests.push(line);
        match due.map_or(Trick::None, |(_, trick)| trick) {
            Trick::Instead(answer) => return answer,
            Trick::After(answer) => {
                self.serve(request);
                return answer;
            }
            Trick::Race => drop(self.serve(request)),
            Trick::ExpireToken => self.token += 1,
            Trick::None => {}
        }
        self.serve(request)
    }

    fn serve(&mut self, request: &Request) -> ResponseTemplate {
        let body: Json = request.body_json().unwrap_or_default();
        let path: Vec<_> = request.url.path().split('/').skip(2).collect();
        let token = format!("token-number-{}", self.token);
        let is_signed = request
            .headers
            .get("x-auth-token")
            .is_some_and(|it| *it == token);
        match (request.method.as_str(), path.as_slice()) {
            ("POST", ["auth", "tokens"]) => self.login().insert_header("X-Subject-Token", token),
            _ if !is_signed => refusal(401, "Unauthorized"),
            ("GET", ["security-groups"]) => self.list(request),
            ("POST", ["security-groups"]) => {
                let group = self.add_group(&body["security_group"]);
                answer(201, json!({ "security_group": group }))
            }
            ("POST", ["security-group-rules"]) => self.add_rules(&body),
            ("DELETE", ["security-group-rules", id]) => self.delete_rule(id),
            ("GET", ["quotas", _, "details"]) => {
                let rules = json!({ "limit": self.rule_quota, "used": self.rules_used() });
                answer(200, json!({ "quota": { "security_group_rule": rules } }))
            }
            _ => refusal(404, "HTTPNotFound"),
        }
    }

    fn login(&self) -> ResponseTemplate {
        let endpoint = json!({ "interface": "public", "region": null, "url": self.neutron_url });
        let token = json!({
            "project": { "id": PROJECT, "name": "alpha" },
            "catalog": [{ "type": "network", "endpoints": [endpoint] }],
        });
        answer(201, json!({ "token": token }))
    }

    fn list(&self, request: &Request) -> ResponseTemplate {
        let asked = |wanted: &str| {
            let filters = request.url.query_pairs();
            let values = filters.filter(|(field, _)| field == wanted);
            Vec::from_iter(values.map(|(_, value)| Json::from(value)))
        };
        let filters = ["id", "name"].map(|field| (field, asked(field)));
        let admits = |group: &&Json| {
            let mut filters = filters.iter();
            filters.all(|(field, values)| values.is_empty() || values.contains(&group[*field]))
        };
        let groups: Vec<_> = self.groups.iter().filter(admits).collect();
        answer(200, json!({ "security_groups": groups }))
    }

    fn new_id(&mut self) -> String {
        self.ids += 1;
        format!("00000000-0000-4000-8000-{:012}", self.ids)
    }

    /// Like some back ends, it gives no owner, no tags and no `stateful`.
    fn add_group(&mut self, fields: &Json) -> Json {
        let own = json!({ "id": self.new_id(), "security_group_rules": [] });
        self.groups.push(with(fields.clone(), own));
        self.groups.last().unwrap().clone()
    }

    fn rules_used(&self) -> usize {
        self.groups.iter().map(|group| rules(group).len()).sum()
    }

    /// All or nothing, with the quota checked first, as in Neutron.
    fn add_rules(&mut self, body: &Json) -> ResponseTemplate {
        let bulk = body["security_group_rules"].as_array().cloned();
        let new = bulk
            .clone()
            .unwrap_or(vec![body["security_group_rule"].clone()]);
        if self
            .rule_quota
            .is_some_and(|quota| self.rules_used() + new.len() > quota)
        {
            return refusal(409, "OverQuota");
        }
        let identified = |rule| with(rule, json!({ "id": self.new_id() }));
        let new: Vec<_> = new.into_iter().map(identified).collect();
        let mut groups = self.groups.iter_mut();
        let group = groups
            .find(|group| group["id"] == new[0]["security_group_id"])
            .unwrap();
        let all = [rules(group), &new].concat();
        let meaning = |rule: &Json| MEANING.map(|field| rule[field].to_string());
        if std::collections::HashSet::<_>::from_iter(all.iter().map(meaning)).len() < all.len() {
            return refusal(409, "SecurityGroupRuleExists");
        }
        if new.iter().any(|rule| rule["description"] == "forbidden") {
            return refusal(403, "PolicyNotAuthorized");
        }
        group["security_group_rules"] = all.into();
        match bulk {
            Some(_) => answer(201, json!({ "security_group_rules": new })),
            None => answer(201, json!({ "security_group_rule": new[0] })),
        }
    }

    fn delete_rule(&mut self, id: &str) -> ResponseTemplate {
        let before = self.rules_used();
        for group in &mut self.groups {
            let rules = group["security_group_rules"].as_array_mut().unwrap();
            rules.retain(|rule| rule["id"] != id);
        }
        if self.rules_used() < before {
            ResponseTemplate::new(204)
        } else {
            refusal(404, "SecurityGroupRuleNotFound")
        }
    }
}

fn rules(group: &Json) -> &[Json] {
    group["security_group_rules"].as_array().unwrap()
}

pub(crate) fn answer(status: u16, body: Json) -> ResponseTemplate {
    ResponseTemplate::new(status).set_body_json(body)
}

pub(crate) fn refusal(status: u16, kind: &str) -> ResponseTemplate {
    answer(
        status,
        json!({ "NeutronError": { "type": kind, "message": kind } }),
    )
}
