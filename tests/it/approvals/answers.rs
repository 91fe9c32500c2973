//! The dialog, and what each answer does.

use serde_json::json;

use super::Desk;
use super::Verdict::{Ask, Deny, Pass};
use crate::support::Permission::{AllowAlways, AllowOnce, Hold};
use crate::support::{Reply, World, assert_has, assert_lacks};

#[test]
fn a_rejected_edit_shows_its_whole_diff_changes_nothing_and_tells_the_model() {
    let mut desk = Desk::under("balanced");
    let (old, new) = ("a line\n".repeat(10_000), "another line\n".repeat(10_000));
    let path = desk.world.write("a.txt", &old);
    desk.read("a.txt");
    let tried = desk.call("write_file", json!({"path": "a.txt", "content": new}));
    let diff = json!({"type": "diff", "path": path, "oldText": old, "newText": new});
    assert!(tried.dialog()["toolCall"]["content"][0] == diff);
    assert_eq!(tried.choices(), ["Allow once", "Always allow edits in this workspace", "Reject"]);
    assert_has(&tried.result, "The user rejected this call");
    assert_eq!(tried.turn.tools()[0]["status"], "failed");
    assert!(desk.world.read("a.txt") == old);
    desk.write("new/folder/file");
    assert!(!desk.world.exists("new"));
}

#[test]
fn the_dialog_shows_all_of_a_command_as_text() {
    let mut desk = Desk::under("balanced");
    let command = format!("echo '```\x1b[2K\u{202e}{}'\ntouch at-the-end", "x".repeat(5000));
    let tried = desk.bash(&command);
    let shown = tried.dialog()["toolCall"]["content"][0]["content"]["text"].as_str().unwrap();
    assert!(
        shown.starts_with("````\necho") && shown.ends_with("touch at-the-end\n````"),
        "{shown}"
    );
    assert!(!shown.contains(['\x1b', '\u{202e}']));
}

#[test]
fn allow_once_holds_for_one_call() {
    let mut desk = Desk::under("balanced");
    desk.answering(AllowOnce, |desk| desk.bash("touch a"));
    desk.answering(AllowOnce, |desk| desk.write("b"));
    assert!(desk.world.exists("a") && desk.world.exists("b"));
    assert_eq!((desk.bash("touch a").verdict(), desk.write("c").verdict()), (Ask, Ask));
}

#[test]
fn always_covers_a_prefix_and_nothing_that_is_chained_to_it() {
    let mut desk = Desk::under("balanced");
    desk.world.commit_all();
    desk.world.write("x", "");
    let first = desk.answering(AllowAlways, |desk| desk.bash("git add x"));
    assert_eq!(first.choices()[1], "Always allow commands that start `git add`");
    desk.expect(Pass, &["git add -A", "git add . 2>&1 | tail -1", "git status && git add x"]);
    desk.expect(
        Ask,
        &[
            "git add x && rm -rf x",
            "git add $(rm x)",
            "git add x > x",
            "GIT_DIR=y git add x",
            "git add-x",
            "git add .env",
            "git commit -m x",
        ],
    );
    for wider in ["network", "outside_sandbox"] {
        assert_eq!(desk.call("bash", json!({"command": "git add x", wider: true})).verdict(), Ask);
    }
    assert_eq!(desk.write("y").verdict(), Ask);
    assert!(desk.world.exists("x"));
}

#[test]
fn no_wider_always_covers_a_command_that_discards_work() {
    let mut desk = Desk::under("balanced");
    desk.world.commit_all();
    desk.answering(AllowAlways, |desk| desk.bash("git reset HEAD"));
    desk.expect(Pass, &["git reset --soft HEAD"]);
    desk.expect(Ask, &["git reset --hard"]);
}

#[test]
fn always_is_kept_in_the_home_for_this_workspace_until_it_is_revoked() {
    let mut desk = Desk::under("balanced");
    desk.answering(AllowAlways, |desk| desk.write("a"));
    desk.answering(AllowAlways, |desk| desk.bash("touch b"));
    let mut desk = desk.restarted();
    assert_eq!((desk.write("c").verdict(), desk.bash("touch d").verdict()), (Pass, Pass));
    assert_eq!((desk.write("../e").verdict(), desk.write(".env").verdict()), (Ask, Ask));
    let listed = desk.world.run(&["trust", "list", "--json"]).ok().json();
    assert_eq!(listed[0]["always"], json!(["edits", "run starting touch"]));

    desk.world.run(&["trust", "revoke", "--always", "edits"]).ok();
    assert_eq!((desk.write("f").verdict(), desk.bash("touch g").verdict()), (Ask, Pass));
    let other = desk.world.write("../other/file", "");
    desk.acp.open("session/new", json!({"cwd": other.parent()})).result();
    assert_eq!(desk.bash("touch h").verdict(), Ask);
}

#[test]
fn under_careful_always_lasts_for_the_session_and_earlier_answers_do_not_count() {
    let mut desk = Desk::under("balanced");
    desk.answering(AllowAlways, |desk| desk.write("a"));
    desk.world.pin_spec("execution_policy: {approval_profile: careful}");
    let mut desk = desk.restarted();
    assert_eq!(desk.write("b").verdict(), Ask);
    let first = desk.answering(AllowAlways, |desk| desk.bash("ls"));
    assert_eq!(first.choices()[1], "Always allow read-only commands, in this session");
    desk.expect(Pass, &["pwd"]);
    desk.expect(Ask, &["touch c"]);
    assert_lacks(desk.world.run(&["trust", "list"]).ok().stdout, "read-only");
    desk.restarted().expect(Ask, &["pwd"]);
}

#[test]
fn always_never_overrides_a_rule() {
    let mut desk = Desk::new(
        "permission_rules: [{pattern: 'touch a*', action: deny}, {pattern: 'touch b*', action: ask}]",
    );
    desk.answering(AllowAlways, |desk| desk.bash("touch c"));
    desk.expect(Pass, &["touch d"]);
    desk.expect(Deny, &["touch a"]);
    assert_eq!(desk.bash("touch b").choices(), ["Allow once", "Reject"]);
}

#[test]
fn always_for_a_read_outside_opens_that_folder_to_reads_alone() {
    let mut desk = Desk::under("sandboxed");
    for file in ["../lib/a", "../lib/deep/b", "../lib/.env", "../library/c"] {
        desk.world.write(file, "text");
    }
    let first = desk.answering(AllowAlways, |desk| desk.read("../lib/a"));
    assert_eq!(
        first.choices()[1],
        format!("Always allow reads under {}/lib", desk.world.root.display())
    );
    assert_eq!(desk.read("../lib/deep/b").verdict(), Pass);
    assert_has(desk.bash("cat ../lib/a").result, "text");
    let others = [desk.read("../lib/.env"), desk.read("../library/c"), desk.write("../lib/new")];
    assert!(others.iter().all(|tried| tried.verdict() == Ask));
}

#[test]
fn an_answer_that_was_not_offered_is_a_no() {
    let mut desk = Desk::under("balanced");
    desk.acp.permission = Hold;
    for answer in [
        json!({"result": {"outcome": {"outcome": "selected", "optionId": "allow_always"}}}),
        json!({"result": {"outcome": {"outcome": "selected", "optionId": "yes"}}}),
        json!({"result": {"outcome": {"outcome": "cancelled"}}}),
        json!({"result": true}),
        json!({"error": {"code": -32601, "message": "Method not found"}}),
    ] {
        let write = Reply::call("write_file", json!({"path": ".env", "content": "x"}));
        desk.world.model.script([write, Reply::text("Ok.")]);
        let prompt = desk.acp.start_prompt("Go");
        let mut answer = answer;
        answer["id"] = desk.acp.wait_for_ask()["id"].clone();
        desk.acp.send(answer.clone());
        assert_eq!(desk.acp.finish(prompt).stop(), "end_turn");
        assert!(!desk.world.exists(".env"), "{answer}");
    }
}

#[test]
fn a_switch_to_plan_while_the_dialog_is_open_beats_a_yes_to_the_next_call() {
    let mut desk = Desk::under("balanced");
    desk.acp.permission = Hold;
    let touch = |file: &str| ("bash", json!({"command": format!("touch {file}")}));
    desk.world.model.script([Reply::calls([touch("a"), touch("b")]), Reply::text("Ok.")]);
    let prompt = desk.acp.start_prompt("Go");
    let ask = desk.acp.wait_for_ask();
    desk.acp.set_option("mode", "plan").result();
    desk.acp.answer(&ask, AllowAlways);
    desk.acp.finish(prompt).stop();
    assert!(desk.world.exists("a") && !desk.world.exists("b"));
}

#[test]
fn an_answer_with_a_credential_is_listed_hinted_at_and_revoked_without_showing_it() {
    let world = World::new();
    let always = ["command deploy --token hunter2"];
    let folder = world.workspace.display().to_string();
    let stored = json!({"format": 1, "workspaces": {folder: {"always": always}}});
    world.write(world.home.join(".superqode/trusted-workspaces.json"), stored.to_string());
    let shown = "command deploy --token ***";
    assert_has(world.run(&["trust", "list"]).ok().stdout, shown);
    let misspelt = world.run(&["trust", "revoke", "--always", "command deplay --token ***"]);
    assert_has(misspelt.failure(), shown);
    world.run(&["trust", "revoke", "--always", shown]).ok();
    assert_has(world.run(&["trust", "list"]).ok().stdout, "Nothing is trusted");
}
