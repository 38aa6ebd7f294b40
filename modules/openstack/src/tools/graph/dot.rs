//! A picture in Graphviz's DOT.

use super::picture::{Arrow, BLUE, Node, Picture, RED, Reach, Shape};

const START: &str = r##"digraph security_groups {
  graph [rankdir=LR, fontname=Helvetica, style="rounded,filled", color="#9aa5b1", fillcolor="#f4f6f8"]
  node [fontname=Helvetica, shape=box, style="rounded,filled", fillcolor=white]
  edge [fontname=Helvetica, fontsize=10, color="#52606d"]"##;

pub(super) fn write(picture: &Picture) -> String {
    let mut lines = vec![START.to_owned()];
    for (index, cluster) in picture.clusters().iter().enumerate() {
        let nodes = cluster.nodes.iter().map(|(number, it)| node(*number, it));
        match cluster.title {
            None => lines.extend(nodes.map(|line| format!("  {line}"))),
            Some(title) => {
                lines.push(format!("  subgraph cluster_{index} {{"));
                lines.push(format!("    label=\"{}\"", escaped(title)));
                lines.extend(nodes.map(|line| format!("    {line}")));
                lines.push("  }".to_owned());
            }
        }
    }
    lines.extend(picture.arrows.iter().map(arrow));
    lines.push("}".to_owned());
    lines.join("\n")
}

fn node(number: usize, node: &Node) -> String {
    let look = match node.shape {
        Shape::Group => String::new(),
        Shape::Addresses => ", shape=ellipse".to_owned(),
        Shape::World => format!(r#", shape=ellipse, color="{RED}", fontcolor="{RED}""#),
    };
    format!("n{number} [label=\"{}\"{look}]", escaped(&node.text))
}

fn arrow(arrow: &Arrow) -> String {
    let marked = |colour| format!(r#", color="{colour}", fontcolor="{colour}", penwidth=2"#);
    let mark = match arrow.reach {
        Reach::Ordinary => String::new(),
        Reach::CrossProject => marked(BLUE) + r#", class="cross-project""#,
        Reach::World => marked(RED) + r#", class="open-to-the-world""#,
    };
    let dashes = if arrow.is_egress {
        ", style=dashed"
    } else {
        ""
    };
    let label = Vec::from_iter(arrow.traffic.iter().map(|line| escaped(line))).join("\\n");
    let Arrow { from, to, .. } = arrow;
    format!("  n{from} -> n{to} [label=\"{label}\"{mark}{dashes}]")
}

/// Graphviz reads HTML entities in plain labels too.
fn escaped(text: &str) -> String {
    let text = text.replace('\\', "\\\\").replace('"', "\\\"");
    text.replace('&', "&amp;")
}
