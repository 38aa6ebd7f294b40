//! `template`: a rendered file.

use std::os::unix::fs::MetadataExt;

use gatewright_api::{About, Context, Failure, Module, Outcome, Property, Result, TemplateOptions};
use schemars::JsonSchema;
use serde::Deserialize;

use super::copy::{RETURNS, with_source_facts};
use super::disk::{Attributes, Install, Mode, Safeguards, Source, expand, unreadable};
use super::text::encoding::Encoding;

pub(super) struct Template;

/// Renders a Jinja template with the task's variables, and puts the result on the host.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    /// The template on the controller. A relative path is looked for in `templates`.
    src: String,
    /// The file on the host, or a folder to put it in.
    dest: String,
    /// Replace a file whose content differs. Otherwise an existing file is left alone.
    #[schemars(extend("default" = true))]
    force: bool,
    /// Write through a link. Otherwise a file takes the link's place.
    #[serde(default)]
    follow: bool,
    /// The mode of the folders that are made for a `dest` that ends in a slash.
    #[schemars(with = "Option<serde_json::Value>")]
    directory_mode: Option<Mode>,
    /// Only `false` is supported: a template is always read on the controller.
    #[serde(default)]
    remote_src: bool,
    /// Drop the newline after a `{% %}` tag. It is on unless the template's header turns it off.
    trim_blocks: Option<bool>,
    /// Drop the spaces and tabs before a `{% %}` tag that starts a line.
    lstrip_blocks: Option<bool>,
    /// The line ending to write: `\n` (the default), `\r` or `\r\n`.
    newline_sequence: Option<String>,
    /// What opens a statement, in place of `{%`.
    block_start_string: Option<String>,
    /// What closes a statement, in place of `%}`.
    block_end_string: Option<String>,
    /// What opens an expression, in place of `{{`.
    variable_start_string: Option<String>,
    /// What closes an expression, in place of `}}`.
    variable_end_string: Option<String>,
    /// What opens a comment, in place of `{#`.
    comment_start_string: Option<String>,
    /// What closes a comment, in place of `#}`.
    comment_end_string: Option<String>,
    /// The character encoding of the file on the host. The template itself is UTF-8.
    #[schemars(extend("default" = "utf-8"))]
    output_encoding: String,
    #[serde(flatten)]
    safeguards: Safeguards,
    #[serde(flatten)]
    attributes: Attributes,
}

impl Module for Template {
    type Args = Args;

    const ABOUT: About = About {
        name: "template",
        summary: "Render a template into a file on the host",
        examples: r#"
- name: Configure the agent
  template:
    src: agent.hcl.j2
    dest: /etc/consul.d/agent.hcl
    owner: consul
    mode: "0640"
    validate: consul validate %s
"#,
        returns: RETURNS,
        template_parameter: Some("src"),
        properties: &[Property::ListsDiffs, Property::Pipelined],
        ..About::BUILTIN
    };

    async fn run(args: Args, context: &Context) -> Result<Outcome> {
        if args.remote_src {
            return Err(Failure::new("`remote_src: true` is not supported")
                .remedy("bring the template to the controller with `fetch`")
                .parameter("remote_src"));
        }
        let encoding = Encoding::named("output_encoding", &args.output_encoding)?;
        let options = TemplateOptions {
            trim_blocks: args.trim_blocks,
            lstrip_blocks: args.lstrip_blocks,
            newline_sequence: args.newline_sequence.as_deref().map(newline).transpose()?,
            block_start_string: args.block_start_string,
            block_end_string: args.block_end_string,
            variable_start_string: args.variable_start_string,
            variable_end_string: args.variable_end_string,
            comment_start_string: args.comment_start_string,
            comment_end_string: args.comment_end_string,
            source: Some(args.src.clone()),
            destination: Some(args.dest.clone()),
        };
        let found = context.files.find("templates", &args.src);
        let template = found.map_err(|error| Failure::from(error).parameter("src"))?;
        let text = context.files.render(&template, &options)?;
        let source = Source::bytes(encoding.encode(&text)?);
        let metadata = template
            .metadata()
            .map_err(|error| unreadable(&template, &error))?;
        let attributes = args.attributes.preserving(metadata.mode());
        let path = expand(&args.dest, context).await?;
        let install = Install {
            name: template.file_name(),
            folder_mode: args.directory_mode.as_ref(),
            force: args.force,
            follow: args.follow,
            ..Install::new(&path, &source, &attributes, &args.safeguards)
        };
        let outcome = install.converge(context).await?;
        with_source_facts(outcome, &source, Some(&args.src)).await
    }
}

/// The ending may be written as itself or with backslashes.
fn newline(written: &str) -> Result<String> {
    let ending = written.replace(r"\n", "\n").replace(r"\r", "\r");
    if ["\n", "\r", "\r\n"].contains(&ending.as_str()) {
        return Ok(ending);
    }
    Err(
        Failure::new(r"`newline_sequence` must be one of \n, \r or \r\n")
            .parameter("newline_sequence"),
    )
}
