//! `vars_prompt`.

use std::sync::Arc;

use gatewright_data::{Error, Map, Value};

use super::Runner;
use super::plan::scope_of;
use crate::playbook::Prompt;
use crate::vars::{HostVars, PlayVars};

const TRIES: usize = 5;

impl Runner {
    /// Asks for each variable that `-e` does not set.
    pub(super) fn ask_prompts(&self, vars: &mut PlayVars) -> Result<(), Error> {
        let play = Arc::clone(&vars.play);
        for prompt in play
            .prompts
            .iter()
            .filter(|prompt| !self.workspace.store.is_extra(&prompt.name))
        {
            let options =
                scope_of(&self.workspace, vars)?.render(&prompt.options.clone().into())?;
            let answer = self.answer(prompt, &options)?;
            let answer = match options.get("encrypt") {
                Some(_) => self.hashed(answer, &options)?,
                None => answer,
            };
            vars.add(Map::from_iter([(prompt.name.as_str(), answer)]));
        }
        Ok(())
    }

    fn answer(&self, prompt: &Prompt, options: &Value) -> Result<Value, Error> {
        let switch = |name| options.get(name).and_then(Value::to_switch);
        let default = options.get("default").filter(|default| !default.is_null());
        // An answer is text, whatever the type of its default.
        let default = default.map(Value::to_string);
        let mut question = options
            .get("prompt")
            .map_or_else(|| prompt.name.clone(), Value::to_string);
        question.extend(default.iter().map(|default| format!(" [{default}]")));
        let echo = switch("private") == Some(false);
        let ask =
            |question: String| tokio::task::block_in_place(|| self.reporter.ask(&question, echo));
        let place = prompt.options.get("name").and_then(Value::origin);
        for _ in 0..TRIES {
            let Some(answer) = ask(format!("{question}: ")) else {
                let error =
                    Error::new(format!("there is no terminal to ask for `{}`", prompt.name));
                let error = error
                    .remedy(format!("pass -e {}=VALUE", prompt.name))
                    .at(place);
                self.warn(error.clone());
                return default.map(Value::from).ok_or(error);
            };
            if switch("confirm") == Some(true)
                && ask(format!("confirm {question}: ")).as_ref() != Some(&answer)
            {
                self.warn(Error::new("the two answers differ"));
                continue;
            }
            // A typed password may hold `{{`, so an answer is data whatever `unsafe` says.
            return Ok(default
                .filter(|_| answer.is_empty())
                .unwrap_or(answer)
                .into());
        }
        Err(Error::new(format!(
            "the answers for `{}` differed {TRIES} times",
            prompt.name
        ))
        .at(place))
    }

    fn hashed(&self, answer: Value, options: &Value) -> Result<Value, Error> {
        let option = |name| (name, options.get(name).cloned().unwrap_or_default());
        let values = Map::from_iter([
            ("answer", answer),
            option("encrypt"),
            option("salt"),
            option("salt_size"),
        ]);
        let vars = HostVars::new(&self.workspace.store, None, None).with_local(&values);
        let hashing =
            Value::authored("answer | password_hash(encrypt, salt=salt, salt_size=salt_size)");
        Ok(self
            .workspace
            .templar
            .scope(Arc::new(vars))
            .evaluate(&hashing.at(options.origin().cloned()))?)
    }
}
