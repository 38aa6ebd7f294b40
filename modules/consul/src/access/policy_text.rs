//! What a policy's text means to Consul, and which parts of it Consul accepts and ignores.

use gatewright_data::nearest;

use super::hcl::{self, Entry, SyntaxError, Value};
use super::rule::{Level, Resource, Rule, Scope, Setting};

/// Text that does not do what it seems to.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Ignored {
    pub(super) line: usize,
    pub(super) message: String,
    pub(super) remedy: String,
    /// Whether a refusal is lost with it.
    pub(super) denies: bool,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Rules {
    pub(super) rules: Vec<Rule>,
    pub(super) ignored: Vec<Ignored>,
}

/// Which text a server understands.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Dialect {
    pub(super) has_mesh: bool,
    pub(super) has_peering: bool,
    /// The rules of a token from before Consul 1.4, in which every name is a prefix.
    pub(super) is_legacy: bool,
}

impl Dialect {
    pub(super) fn has(self, resource: Resource) -> bool {
        match resource {
            Resource::Mesh => self.has_mesh,
            Resource::Peering => self.has_peering,
            _ => true,
        }
    }

    /// The resource that a top-level word stands for, and whether its names are prefixes.
    fn meaning(self, word: &str) -> Option<(Resource, bool)> {
        let stem = word.strip_suffix("_prefix").filter(|_| !self.is_legacy);
        let mut resources = Resource::ALL.into_iter();
        let resource = resources.find(|it| it.word() == stem.unwrap_or(word))?;
        let is_known = self.has(resource) && resource != Resource::Intention;
        let is_prefix = stem.is_some() || self.is_legacy || !resource.has_names();
        (is_known && (stem.is_none() || resource.has_names())).then_some((resource, is_prefix))
    }

    fn words(self) -> Vec<String> {
        let forms = Resource::ALL.map(|it| [it.word().to_owned(), format!("{}_prefix", it.word())]);
        let words = forms.into_iter().flatten();
        words.filter(|word| self.meaning(word).is_some()).collect()
    }
}

impl Rules {
    pub(super) fn parse(text: &str, dialect: Dialect) -> Result<Self, SyntaxError> {
        let document = hcl::parse(text)?;
        let mut parsed = Self::default();
        let mut entries: Vec<_> = document.entries.iter().collect();
        // Consul takes `key "a" {}` before `key { "a" {} }`, and the first of equal rules stays.
        entries.sort_by_key(|entry| entry.keys.len() == 1);
        for entry in &entries {
            match dialect.meaning(&keyword(entry)) {
                Some((resource, is_prefix)) if resource.has_names() => {
                    parsed.add_blocks(entry, resource, is_prefix)?;
                }
                Some(_) => {}
                None => parsed.ignore_unknown(entry, &dialect.words()),
            }
        }
        let singles = Resource::ALL.into_iter();
        for resource in singles.filter(|it| !it.has_names() && dialect.has(*it)) {
            let setting = parsed.setting(&document.entries, resource.word(), resource)?;
            // With a capital letter, such a rule loses even to having no rule.
            let level = setting.filter(|it| it.is_lower_case).map(|it| it.level);
            let rule = level.map(|level| Rule::new(Scope::all_of(resource), level));
            parsed.rules.extend(rule);
        }
        if let Some(line) = document.abandoned_at {
            let mut lost = text.lines().skip(line - 1);
            parsed.ignored.push(Ignored {
                line,
                message: "Consul stops reading the JSON here".into(),
                remedy: "check the commas and braces".into(),
                denies: lost.any(|line| line.to_lowercase().contains("\"deny\"")),
            });
        }
        parsed.ignored.sort_by_key(|ignored| ignored.line);
        Ok(parsed)
    }

    fn add_blocks(
        &mut self,
        entry: &Entry,
        kind: Resource,
        is_prefix: bool,
    ) -> Result<(), SyntaxError> {
        let word = keyword(entry);
        let scope = |name| Scope {
            resource: kind,
            name,
            is_prefix,
        };
        let misshapen = |line| SyntaxError::new(line, format!("write `{word} \"NAME\" {{ ... }}`"));
        match (entry.keys.as_slice(), &entry.value) {
            ([_, name], Value::Block(body)) => self.add_rule(scope(name), body, entry.line),
            ([_], Value::List(items)) if items.is_empty() => Ok(()),
            ([_], Value::Block(named)) => named.iter().try_for_each(|inner| {
                match (inner.keys.as_slice(), &inner.value) {
                    ([name], Value::Block(body)) => self.add_rule(scope(name), body, inner.line),
                    // The name was forgotten, and Consul takes the attribute's for it.
                    ([name], Value::Text(_)) => {
                        let message = format!("`{word}` has no name, so Consul takes {name:?}");
                        self.ignore(inner, message, format!("write `{word} \"NAME\"`"));
                        self.add_rule(scope(name), std::slice::from_ref(inner), inner.line)
                    }
                    _ => Err(misshapen(inner.line)),
                }
            }),
            _ => Err(misshapen(entry.line)),
        }
    }

    fn add_rule(&mut self, scope: Scope, body: &[Entry], line: usize) -> Result<(), SyntaxError> {
        let Some(policy) = self.setting(body, "policy", scope.resource)? else {
            return Err(SyntaxError::new(line, format!("{scope} has no `policy`")));
        };
        let mut rule = Rule::new(scope, policy.level);
        rule.policy = policy;
        let mut attributes = vec!["policy"];
        if scope.resource == Resource::Service {
            attributes.push("intentions");
            rule.intentions = self.setting(body, "intentions", scope.resource)?;
        }
        for entry in body {
            if !attributes.contains(&keyword(entry).as_str()) {
                self.ignore_unknown(entry, &attributes);
            }
        }
        self.rules.push(rule);
        Ok(())
    }

    /// The attribute `word`. The last one counts, and empty text is no setting.
    fn setting(
        &mut self,
        entries: &[Entry],
        word: &str,
        resource: Resource,
    ) -> Result<Option<Setting>, SyntaxError> {
        let mut written = entries.iter().filter(|entry| keyword(entry) == word);
        let Some(last) = written.next_back() else {
            return Ok(None);
        };
        for earlier in written.filter(|earlier| earlier.value != last.value) {
            let message = format!("`{word}` is set again on line {}", last.line);
            self.ignore(earlier, message, "keep one of them".into());
        }
        let Value::Text(text) = &last.value else {
            return Err(SyntaxError::new(
                last.line,
                format!("`{word}` must be text"),
            ));
        };
        let lower = text.to_lowercase();
        let level = match lower.as_str() {
            "" => return Ok(None),
            "read" => Level::Read,
            "list" if resource == Resource::Key => Level::List,
            "write" => Level::Write,
            "deny" => Level::Deny,
            _ => {
                return Err(SyntaxError::new(
                    last.line,
                    format!("`{word}` cannot be {text:?}"),
                ));
            }
        };
        let is_lower_case = *text == lower;
        if !is_lower_case {
            let message = if resource.has_names() {
                format!("{text:?} loses to any lower-case rule for the same name")
            } else {
                format!("Consul ignores `{word} = {text:?}`")
            };
            self.ignore(last, message, format!("write {lower:?}"));
        }
        Ok(Some(Setting {
            level,
            is_lower_case,
        }))
    }

    fn ignore_unknown(&mut self, entry: &Entry, known: &[impl AsRef<str>]) {
        let word = keyword(entry);
        let remedy = match nearest(&word, known.iter().map(AsRef::as_ref)) {
            Some(near) => format!("write `{near}`"),
            None => "correct or remove it".to_owned(),
        };
        let message = format!("this Consul does not know `{word}`, and ignores it");
        self.ignore(entry, message, remedy);
    }

    fn ignore(&mut self, entry: &Entry, message: String, remedy: String) {
        self.ignored.push(Ignored {
            line: entry.line,
            message,
            remedy,
            denies: has_deny(&entry.value),
        });
    }
}

/// The level that a policy's text gives to `acl`. Text that Consul would refuse gives none.
pub(crate) fn acl_level(text: &str) -> Option<Level> {
    let parsed = Rules::parse(text, Dialect::default()).ok()?;
    let mut rules = parsed.rules.iter();
    let rule = rules.find(|rule| rule.scope().resource == Resource::Acl)?;
    Some(rule.policy.level)
}

/// Text that gives write access to everything, as `global-management` does.
pub(super) fn every_right() -> String {
    let rule = |resource: Resource| match (resource, Scope::all_of(resource)) {
        (Resource::Intention, _) => String::new(),
        (Resource::Service, all) => {
            format!("{all} {{ policy = \"write\", intentions = \"write\" }}\n")
        }
        (_, all) if resource.has_names() => format!("{all} {{ policy = \"write\" }}\n"),
        (_, all) => format!("{all} = \"write\"\n"),
    };
    Resource::ALL.map(rule).concat()
}

/// An entry's first key. Go compares it without case, and counts the long s as an s.
fn keyword(entry: &Entry) -> String {
    let first = entry.keys.first().map_or("", String::as_str);
    first.to_lowercase().replace('ſ', "s")
}

fn has_deny(value: &Value) -> bool {
    match value {
        Value::Text(text) => text.eq_ignore_ascii_case("deny"),
        Value::Block(entries) => entries.iter().any(|entry| has_deny(&entry.value)),
        Value::List(items) => items.iter().any(has_deny),
        Value::Other => false,
    }
}
