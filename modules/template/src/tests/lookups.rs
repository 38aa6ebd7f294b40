//! The lookups that a table cannot pin: those that write, wait or fetch.

use std::os::unix::fs::PermissionsExt;

use gatewright_data::Value;
use wiremock::matchers::{header, path};
use wiremock::{Mock, MockServer, ResponseTemplate};

use super::scope;

fn render(template: &str) -> Result<String, String> {
    let result = scope("{}").render(&Value::authored(template));
    result
        .map(|value| value.to_string())
        .map_err(|failure| failure.error.message)
}

#[test]
fn hosts_that_race_get_one_password_from_a_private_file() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("new/db");
    let template = format!("{{{{ lookup('password', '{}') }}}}", file.display());
    let passwords = std::thread::scope(|threads| {
        let running = [(); 8].map(|()| threads.spawn(|| render(&template).unwrap()));
        running.map(|thread| thread.join().unwrap() + "\n")
    });
    let stored = std::fs::read_to_string(&file).unwrap();
    assert_eq!(passwords, [stored.as_str(); 8]);
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    let hashed = template.replace("')", " encrypt=md5_crypt')");
    assert_eq!(render(&hashed).unwrap(), render(&hashed).unwrap());
    assert_eq!(render(&template).unwrap() + "\n", stored);
}

/// The value is that of the C library's `crypt`.
#[test]
fn bcrypt_agrees_with_the_system() {
    let hash = render("{{ 'a' | password_hash('bcrypt', '123456789012345678901.', rounds=4) }}");
    assert_eq!(
        hash.unwrap(),
        "$2b$04$123456789012345678901.osIytiRqnrOtaToZhpZHP5wBD2YlR7K"
    );
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_lookup_that_waits_does_not_hold_up_another_host() {
    let folder = tempfile::tempdir().unwrap();
    let meet = |own: &str, other: &str| {
        let folder = folder.path().display();
        let line = format!(
            "cd {folder}; touch {own}; until [ -e {other} ]; do sleep 0.01; done; echo met"
        );
        tokio::spawn(async move { render(&format!("{{{{ lookup('pipe', '{line}') }}}}")) })
    };
    for host in [meet("a", "b"), meet("b", "a")] {
        assert_eq!(host.await.unwrap().unwrap(), "met");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_url_is_fetched_and_its_secrets_stay_with_its_server() {
    let (own, other) = (MockServer::start().await, MockServer::start().await);
    let lines = ResponseTemplate::new(200).set_body_string("a\r\nb\n");
    Mock::given(path("/lines"))
        .respond_with(lines)
        .mount(&other)
        .await;
    let away = ResponseTemplate::new(302).insert_header("location", other.uri() + "/lines");
    let logged_in = Mock::given(header("authorization", "Basic dTpw")).and(header("x-token", "t"));
    logged_in.respond_with(away).mount(&own).await;
    Mock::given(path("/in"))
        .respond_with(ResponseTemplate::new(401))
        .mount(&own)
        .await;
    let fetch = |url: String, options: &str| {
        render(&format!(
            "{{{{ q('url', '{url}', use_proxy=false, {options}) }}}}"
        ))
    };

    let login = "username='u', password='p', headers={'X-Token': 't'}";
    assert_eq!(fetch(own.uri() + "/in", login).unwrap(), "['a', 'b']");
    let seen = other.received_requests().await.unwrap().remove(0).headers;
    assert!(!seen.contains_key("authorization") && !seen.contains_key("x-token"));
    let whole = fetch(other.uri() + "/lines", "split_lines=false");
    assert_eq!(whole.unwrap(), r"['a\r\nb\n']");
    let cause = fetch(own.uri() + "/in?key=hidden", "").unwrap_err();
    assert!(cause.contains("/in: the server answered 401") && !cause.contains("hidden"));
}
