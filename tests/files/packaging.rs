//! What `make dist` builds, the demo, and how the lab comes by a Consul.

use std::os::unix::fs::symlink;

use wiremock::matchers::path_regex;
use wiremock::{Mock, MockServer, ResponseTemplate};

use crate::support::{BINARY, Ran, Scratch, project_path};

fn run(scratch: &Scratch, words: &[&str]) -> Ran {
    let mut command = scratch.program(words[0]);
    command.args(&words[1..]);
    scratch.finish(command, "")
}

fn script(relative: &str) -> String {
    project_path(relative).display().to_string()
}

#[test]
fn the_binary_needs_no_shared_tls_library() {
    let linked = run(&Scratch::new(), &["ldd", BINARY])
        .says("libc.so")
        .stdout;
    assert!(
        !linked.contains("libssl") && !linked.contains("libcrypto"),
        "{linked}"
    );
}

#[test]
fn the_packaged_binary_runs_the_demo() {
    // Compressing a debug binary takes longer than the demo.
    let scratch = Scratch::new().env("DPKG_DEB_COMPRESSOR_TYPE", "none");
    let sums = run(&scratch, &[&script("scripts/dist"), BINARY, "."]).succeeds();
    let package = |ending| {
        sums.stdout
            .split_whitespace()
            .find(|name| name.ends_with(ending))
    };
    run(&scratch, &["dpkg-deb", "-x", package(".deb").unwrap(), "."]).succeeds();
    run(&scratch, &["tar", "-tf", package(".tar.gz").unwrap()])
        .says("/bin/gatewright")
        .says("/share/man/man1/gatewright.1.gz");
    assert!(
        scratch
            .read("usr/share/bash-completion/completions/gatewright")
            .contains("vault")
    );

    // The labs keep their installs under the real home folder.
    let mut demo = std::process::Command::new(script("fixtures/demo/run"));
    demo.arg("usr/bin/gatewright").current_dir(scratch.folder());
    Ran::new(&demo.output().unwrap(), scratch.folder())
        .succeeds()
        .says("ingress IPv4 udp 8301 from group:beta/consul-clients")
        .says("consul1 agent: agent consul1")
        .says("Nothing changed.")
        .says(r#"service identity web: service "web" write"#);
}

/// A machine with neither Consul nor micromamba, and a mirror of HashiCorp's releases.
async fn with_mirror(is_tampered: bool) -> (Scratch, MockServer) {
    let scratch = Scratch::new();
    scratch
        .write("consul", "#!/bin/sh\necho mirrored")
        .write("bin/.keep", "");
    run(&scratch, &["zip", "release.zip", "consul"]).succeeds();
    let sum = run(&scratch, &["sha256sum", "release.zip"]).stdout;
    let line = |processor| sum.replace("release", &format!("consul_1.7.3_linux_{processor}"));
    let mut archive = std::fs::read(scratch.path("release.zip")).unwrap();
    archive.extend(is_tampered.then_some(0));
    let mirror = MockServer::start().await;
    let sums = line("amd64") + &line("arm64");
    for (name, body) in [
        ("SHA256SUMS", sums.into_bytes()),
        (r"linux_\w+\.zip", archive),
    ] {
        Mock::given(path_regex(format!("^/consul/1.7.3/consul_1.7.3_{name}$")))
            .respond_with(ResponseTemplate::new(200).set_body_bytes(body))
            .mount(&mirror)
            .await;
    }
    let tools = "chmod curl cut dirname grep mkdir mktemp mv openssl python3 rm tr uname";
    for tool in tools.split(' ') {
        symlink(format!("/usr/bin/{tool}"), scratch.path("bin").join(tool)).unwrap();
    }
    let (path, cache) = (scratch.path("bin"), scratch.path("cache"));
    let scratch = scratch.env("PATH", path).env("GATEWRIGHT_LAB_CACHE", cache);
    (scratch.env("CONSUL_MIRROR", mirror.uri()), mirror)
}

fn find_consul(scratch: &Scratch) -> Ran {
    run(scratch, &[&script("fixtures/lab/consul-binary")])
}

#[tokio::test]
async fn consul_is_downloaded_once_unless_it_is_on_path() {
    let (scratch, mirror) = with_mirror(false).await;
    let installed = find_consul(&scratch).succeeds().stdout;
    run(&scratch, &[installed.trim()]).says("mirrored");
    assert_eq!(find_consul(&scratch).stdout, installed);
    assert_eq!(mirror.received_requests().await.unwrap().len(), 2);
    scratch.write_executable("bin/consul", "");
    find_consul(&scratch).says("work/bin/consul");
}

#[tokio::test]
async fn a_download_with_the_wrong_checksum_is_not_installed() {
    let (scratch, _mirror) = with_mirror(true).await;
    find_consul(&scratch).exits(1).says("checksum");
    assert!(!scratch.path("cache/consul/bin/consul").exists());
}
