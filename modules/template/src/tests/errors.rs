//! What a failure says, and what `inspect` finds without running anything.

use gatewright_api::TemplateOptions;
use gatewright_data::{Error, Value};

use super::{fixtures, scope};
use crate::{Syntax, Use, inspect};

fn failure(variables: &str, template: &str) -> Error {
    let result = scope(variables).render(&Value::authored(template));
    result.unwrap_err().error
}

#[test]
fn an_undefined_variable_is_named_as_written_with_a_near_name() {
    let variables = "port: 1\nweb: {ports: [1]}\nvia: 'x{{ prot }}'";
    for (template, name, near) in [
        ("{{ prot + 1 }}", "`prot` is undefined", "`port`"),
        ("{{ web.prots[0] }}", "`web.prots` is undefined", "`ports`"),
        (
            "{{ hostvars['a'].prot | int }}",
            "`hostvars['a'].prot`",
            "`port`",
        ),
        ("{% for i in wbe %}{% endfor %}", "`wbe`", "`web`"),
        (
            "{{ port | defualt(1) }}",
            "no filter named `defualt`",
            "`default`",
        ),
        ("{{ via }}", "vars.yml:3", "`port`"),
    ] {
        let error = failure(variables, template);
        assert!(error.to_string().contains(name), "{template}: {error}");
        assert!(error.remedy.unwrap().contains(near), "{template}");
    }
}

#[test]
fn a_fault_in_a_file_is_at_its_line() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    std::fs::write(path("inner.j2"), "\n\n\n{{ nosuch }}").unwrap();
    for (text, place) in [
        ("a\n\n{{ nosuch }}", "t.j2:3"),
        ("#jinja2: trim_blocks: False\na\n{{ 1 / 0 }}", "t.j2:3"),
        (
            "{# a\nb #}\n{% if 0 %}\n{% elif nosuch %}{% endif %}",
            "t.j2:4",
        ),
        ("a\r\n{% for %}", "t.j2:2"),
        ("{% include 'inner.j2' %}", "inner.j2:4"),
        ("\n{% include 'none.j2' %}", "t.j2:2"),
    ] {
        std::fs::write(path("t.j2"), text).unwrap();
        let result = scope("{}").render_file(&path("t.j2"), &TemplateOptions::default());
        let error = result.unwrap_err().error;
        assert!(error.to_string().contains(place), "{text:?}: {error}");
    }
}

#[test]
fn a_file_saved_on_windows_renders_like_a_clean_one() {
    let folder = tempfile::tempdir().unwrap();
    let (clean, saved) = (
        fixtures().join("templates/lstrip.j2"),
        folder.path().join("t.j2"),
    );
    let text = std::fs::read_to_string(&clean).unwrap();
    std::fs::write(&saved, format!("\u{feff}{}", text.replace('\n', "\r\n"))).unwrap();
    let scope = scope("users: [{name: ann}]");
    for path in [clean, saved] {
        let text = scope.render_file(&path, &TemplateOptions::default());
        assert_eq!(text.unwrap(), "  - ann\n");
    }
}

/// The texts are those that Ansible's `template` module writes.
#[test]
fn a_file_of_one_value_or_none_has_no_final_newline() {
    for (name, expected) in [
        ("native.j2", "[1]"),
        ("empty.j2", ""),
        ("part.j2", "part -\n"),
    ] {
        let path = fixtures().join("templates").join(name);
        let text = scope("nums: [1]").render_file(&path, &TemplateOptions::default());
        assert_eq!(text.unwrap(), expected);
    }
}

#[test]
fn data_is_never_run_as_a_condition() {
    let scope = scope("answer: !unsafe \"lookup('pipe', 'true') == ''\"\nn: 1");
    for condition in ["{{ answer }}", "1 and {{ answer }}"] {
        let error = scope
            .condition(&Value::authored(condition))
            .unwrap_err()
            .error;
        assert!(error.message.contains("comes from data"), "{error}");
    }
    assert!(scope.condition(&Value::authored("n == {{ n }}")).unwrap());
}

#[test]
fn inspection_lists_what_a_template_needs_at_its_line() {
    let text = "#jinja2: trim_blocks: False\n{% set own = a | map('upper') %}\n\
        {% for i in own if i is match(b) %}{{ loop.index ~ i ~ omit }}{% endfor %}\n\
        {% macro m(p) %}{{ p ~ varargs }}{% endmacro %}{{ m(lookup('env', c)) | x.y.z }}";
    let uses = inspect(text, Syntax::File).unwrap();
    let listed = |uses: &[Use]| {
        let places = uses.iter().map(|it| format!("{}:{}", it.name, it.line));
        places.collect::<Vec<_>>().join(" ")
    };
    assert_eq!(listed(&uses.variables), "a:2 b:3 c:4");
    assert_eq!(listed(&uses.filters), "map:2 upper:2 x.y.z:4");
    assert_eq!(listed(&uses.tests), "match:3");
    assert_eq!(listed(&uses.lookups), "env:4");
}
