//! Reads the examples of a Markdown page.

/// What a reader does with a fenced block.
#[derive(Debug, PartialEq)]
pub(crate) enum Example {
    /// A block whose first line is `# NAME.EXTENSION`.
    File { name: String, content: String },
    /// A line of a `console` block that starts with `$ `, and the output that follows it.
    Command {
        line: usize,
        text: String,
        output: Vec<String>,
    },
}

pub(crate) fn examples(page: &str) -> Vec<Example> {
    let mut lines = (1..).zip(page.lines());
    let mut examples = Vec::new();
    while let Some((_, line)) = lines.next() {
        let Some(language) = line.strip_prefix("```") else {
            continue;
        };
        let block: Vec<_> = lines.by_ref().take_while(|it| it.1 != "```").collect();
        if language == "console" {
            examples.extend(commands(&block));
        } else {
            examples.extend(file(&block));
        }
    }
    examples
}

fn file(block: &[(usize, &str)]) -> Option<Example> {
    let name = block.first()?.1.strip_prefix("# ")?;
    let is_file_name = name.contains('.') && !name.contains(' ');
    is_file_name.then(|| Example::File {
        name: name.to_owned(),
        content: block.iter().map(|(_, line)| format!("{line}\n")).collect(),
    })
}

fn commands(block: &[(usize, &str)]) -> Vec<Example> {
    let mut commands = Vec::new();
    for &(line, words) in block {
        match (words.strip_prefix("$ "), commands.last_mut()) {
            (Some(text), _) => commands.push(Example::Command {
                line,
                text: text.to_owned(),
                output: Vec::new(),
            }),
            (None, Some(Example::Command { text, .. })) if text.ends_with('\\') => {
                text.extend(["\n", words]);
            }
            (None, Some(Example::Command { output, .. })) => output.push(words.to_owned()),
            (None, _) => panic!("line {line} is output without a command"),
        }
    }
    commands
}

#[test]
fn files_and_commands_are_found_and_other_blocks_are_not() {
    let page =
        "```yaml\n# a.yml\nx: 1\n```\n```sh\nmake\n```\n```console\n$ ls \\\n  -a\na.yml\n```";
    let expected = [
        Example::File {
            name: "a.yml".into(),
            content: "# a.yml\nx: 1\n".into(),
        },
        Example::Command {
            line: 9,
            text: "ls \\\n  -a".into(),
            output: vec!["a.yml".into()],
        },
    ];
    assert_eq!(examples(page), expected);
}
