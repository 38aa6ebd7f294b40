//! The truth of text in a condition.

use crate::support::Scratch;

fn play(tasks: &str) -> String {
    format!(
        "- hosts: localhost
  gather_facts: false
  vars: {{answer: 'No', count: '0', word: 'nope', n: 1}}
  tasks:
    - set_fact: wipe=false force=true
{tasks}"
    )
}

#[test]
fn text_that_spells_false_is_never_true() {
    let never = [
        "wipe",
        "answer",
        "count",
        "wipe and force",
        "force and wipe",
        "wipe or answer",
        "not not wipe",
        "not (force or wipe)",
        "wipe | default(true)",
        "wipe if force else true",
        "true if wipe else false",
        "{{ answer }}",
        "{{ wipe and force }}",
    ];
    let always = [
        "word",
        "n",
        "not wipe",
        "wipe or force",
        "not (wipe and force)",
        "(count or 'x') == '0'",
    ];
    let skipped = never.map(|condition| format!("    - {{fail: , when: \"{condition}\"}}\n"));
    let held = always.map(|condition| format!("    - assert: {{that: \"{condition}\"}}\n"));
    let tasks = skipped.concat() + &held.concat();
    Scratch::new().play(&play(&tasks), "").succeeds();
}

#[test]
fn every_keyword_that_takes_a_condition_agrees() {
    let tasks = "
    - {ping: , changed_when: wipe, failed_when: wipe}
    - {debug: , loop: [1, 2], loop_control: {break_when: wipe}, register: looped}
    - {ping: , until: wipe, retries: 1, delay: 0, register: retried, ignore_errors: true}
    - {assert: {that: wipe}, register: asserted, ignore_errors: true}
    - assert: {that: [looped.results | length == 2, retried is failed, asserted is failed]}
";
    let ran = Scratch::new().play(&play(tasks), "").succeeds();
    assert_eq!(ran.recap("localhost", "changed"), 0);
}
