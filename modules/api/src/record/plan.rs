//! The file that `--save-plan` writes.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::{Record, checksum};
use crate::snapshot::{AccessChange, Effect};
use crate::store::Server;
use crate::{Failure, Result};

const FORMAT: &str = "gatewright-plan";
const VERSION: u64 = 1;
const CHECKSUM: &str = "sha256";

#[derive(Debug, Clone, Default, PartialEq, Deserialize, Serialize)]
pub struct SavedPlan {
    pub planned_at: String,
    /// As in `play site.yml`. It has no flags, which could hold a secret.
    pub command: String,
    pub servers: Vec<Server>,
    pub changes: Vec<Record>,
    /// The changes that the check saw fail, in tasks whose failure is forgiven.
    pub failing: Vec<Record>,
    #[serde(flatten)]
    pub meaning: Meaning,
    /// The tasks that may change hosts. A plan says nothing of what they do.
    pub not_covered: Vec<String>,
}

/// What follows from some changes.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, Serialize)]
pub struct Meaning {
    pub access: Vec<AccessChange>,
    /// The reasons why `access` may be incomplete.
    pub unknown: Vec<String>,
    /// Checksums of all access before the changes, for the servers on which they may close
    /// something and open it again.
    #[serde(default)]
    pub baselines: Vec<String>,
}

impl Meaning {
    /// What is opened, granted or unknown here, and not in `known`. How many ports have an access
    /// may differ.
    pub fn beyond(&self, known: &Self) -> Self {
        let is_given = |it: &&AccessChange| matches!(it.effect, Effect::Opens | Effect::Grants);
        let rows = known.access.iter().filter(is_given);
        let rows = HashSet::<_>::from_iter(rows.map(|it| (&it.subject, &it.access)));
        let given = self.access.iter().filter(is_given);
        let access = given.filter(|it| !rows.contains(&(&it.subject, &it.access)));
        let unknown = self.unknown.iter().filter(|it| !known.unknown.contains(it));
        Self {
            access: access.cloned().collect(),
            unknown: unknown.cloned().collect(),
            baselines: Vec::new(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.access.is_empty() && self.unknown.is_empty()
    }
}

impl SavedPlan {
    pub fn to_text(&self) -> String {
        let mut file = serde_json::json!({ "format": FORMAT, "version": VERSION });
        if let (Json::Object(file), Json::Object(fields)) = (&mut file, serde_json::json!(self)) {
            file.extend(fields);
        }
        file[CHECKSUM] = checksum(&file.to_string()).into();
        format!("{file:#}\n")
    }

    pub fn from_text(text: &str, path: &str) -> Result<Self> {
        let refusal = |cause: &str| {
            Failure::new(format!("{path} {cause}"))
                .remedy("make the plan again, with --check --save-plan")
        };
        let mut file: Json = serde_json::from_str(text).map_err(|error| {
            if !text.contains(FORMAT) {
                refusal("is not a gatewright plan")
            } else if error.is_eof() {
                refusal(&format!("is cut short, at line {}", error.line()))
            } else {
                refusal(&format!("is damaged, at line {}", error.line()))
            }
        })?;
        if file["format"] != FORMAT {
            return Err(refusal("is not a gatewright plan"));
        }
        if let Some(newer) = file["version"]
            .as_u64()
            .filter(|version| *version > VERSION)
        {
            let cause =
                format!("is a plan of version {newer}, and this gatewright reads {VERSION}");
            return Err(refusal(&cause).remedy("upgrade gatewright"));
        }
        let stated = file
            .as_object_mut()
            .and_then(|it| it.shift_remove(CHECKSUM));
        if stated != Some(checksum(&file.to_string()).into()) {
            return Err(refusal("was edited after it was saved"));
        }
        serde_json::from_value(file).map_err(|error| refusal(&format!("is damaged: {error}")))
    }
}
