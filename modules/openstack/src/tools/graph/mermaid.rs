//! A picture as a Mermaid flowchart.

use super::picture::{Arrow, BLUE, Node, Picture, RED, Reach, Shape};

pub(super) fn write(picture: &Picture) -> String {
    let mut lines = vec!["flowchart LR".to_owned()];
    for (index, cluster) in picture.clusters().iter().enumerate() {
        let nodes = cluster.nodes.iter().map(|(number, it)| node(*number, it));
        match cluster.title {
            None => lines.extend(nodes.map(|line| format!("  {line}"))),
            Some(title) => {
                lines.push(format!("  subgraph p{index}[\"{}\"]", escaped(title)));
                lines.extend(nodes.map(|line| format!("    {line}")));
                lines.push("  end".to_owned());
            }
        }
    }
    lines.extend(picture.arrows.iter().map(arrow));
    for (index, arrow) in picture.arrows.iter().enumerate() {
        let colour = match arrow.reach {
            Reach::Ordinary => continue,
            Reach::CrossProject => BLUE,
            Reach::World => RED,
        };
        lines.push(format!(
            "  linkStyle {index} stroke:{colour},stroke-width:3px"
        ));
    }
    lines.join("\n")
}

fn node(number: usize, node: &Node) -> String {
    let text = escaped(&node.text);
    match node.shape {
        Shape::Group => format!("n{number}[\"{text}\"]"),
        Shape::Addresses => format!("n{number}([\"{text}\"])"),
        Shape::World => format!("n{number}((\"{text}\"))"),
    }
}

fn arrow(arrow: &Arrow) -> String {
    let line = match (arrow.is_egress, arrow.reach) {
        (true, _) => "-.->",
        (false, Reach::Ordinary) => "-->",
        (false, _) => "==>",
    };
    let label = Vec::from_iter(arrow.traffic.iter().map(|line| escaped(line))).join("<br>");
    format!("  n{} {line}|\"{label}\"| n{}", arrow.from, arrow.to)
}

/// Labels are read as HTML and Markdown, so all but plain characters go by number.
fn escaped(text: &str) -> String {
    let escaped = |character: char| {
        if character.is_alphanumeric() || " -./:,".contains(character) {
            character.to_string()
        } else {
            format!("#{};", u32::from(character))
        }
    };
    text.chars().map(escaped).collect()
}
