use super::{act, role, roles, team, write};
use crate::support::{Permission, Reply, World, assert_has, assert_lacks};

const LINES: &str = "one\n2\n3\n4\nfive\n";

fn writers() -> World {
    let world = team("{mode: parallel, parallelism: 2}", "[{id: a, role: A}, {id: b, role: B}]");
    world.write("shared.txt", LINES);
    world.write("old.txt", "old\n");
    world.write(".gitignore", "target\n");
    world
}

fn run(world: &World, a: &'static str, b: &'static str) {
    act(world, move |role| Some(Reply::bash(if role == "A" { a } else { b })));
}

#[test]
fn writers_start_from_the_uncommitted_state_and_their_work_is_merged_and_undone() {
    let world = writers();
    world.commit_all();
    world.write("untracked.txt", "mine\n");
    world.write("old.txt", "staged\n");
    world.git(&["add", "old.txt"]);
    let state = || {
        [["status", "-s"], ["branch", "-a"], ["stash", "list"], ["worktree", "list"]]
            .map(|it| world.git(&it))
    };
    let before = state();
    run(
        &world,
        "sed -i s/one/ONE/ shared.txt; mkdir new; cat untracked.txt old.txt > new/a; git status -s > status",
        "sed -i s/five/FIVE/ shared.txt; rm old.txt; mkdir target; touch target/x; echo '#!/bin/sh' > run; chmod +x run; ln -s run link",
    );
    let mut acp = world.session();
    let turn = acp.prompt("Go");
    assert_lacks(turn.text(), "Not merged");
    assert_eq!(world.read("shared.txt"), "ONE\n2\n3\n4\nFIVE\n");
    assert_eq!(world.read("new/a"), "mine\nstaged\n");
    assert_has(world.read("status"), " M old.txt");
    assert!(!world.exists("old.txt") && !world.exists("target") && world.path("link").is_symlink());
    World::finish(world.program(world.path("run")), "").ok();
    let places: std::collections::BTreeSet<_> =
        world.model.requests().iter().map(|it| it.system()).collect();
    assert!(places.iter().all(|system| system.contains("/agent-")));
    assert_eq!(world.home.join(".local/state/superqode/worktrees").read_dir().unwrap().count(), 0);

    acp.prompt("/undo").stop();
    assert_eq!((state(), world.read("shared.txt").as_str()), (before, LINES));
}

#[test]
fn a_file_that_becomes_a_link_and_one_that_both_remove_are_merged() {
    let world = writers();
    world.write("both.txt", "");
    world.commit_all();
    run(&world, "ln -sf shared.txt old.txt; rm both.txt", "rm both.txt");
    assert_lacks(world.session().prompt("Go").text(), "Not merged");
    assert_eq!((world.read("old.txt").as_str(), world.exists("both.txt")), (LINES, false));
}

#[test]
fn an_ignored_file_is_kept_if_git_tracks_it_or_a_file_tool_wrote_it() {
    let world = writers();
    world.commit_all();
    world.write("target/tracked", "one\n");
    world.git(&["add", "-f", "target/tracked"]);
    act(&world, |role| match role {
        "A" => Some(write("target/report.md", "work")),
        _ => Some(Reply::bash("echo two >> target/tracked")),
    });
    assert_lacks(world.session().prompt("Go").shown(), "take turns");
    assert_eq!(world.read("target/report.md") + &world.read("target/tracked"), "workone\ntwo\n");
}

#[test]
fn where_git_could_run_the_repositorys_programs_writers_take_turns() {
    let world = writers();
    world.commit_all();
    world.git(&["config", "remote.origin.promisor", "true"]);
    run(&world, "touch a", "touch b");
    assert_has(world.session().prompt("Go").shown(), "take turns: `promisor`");
    assert!(world.exists("a") && world.exists("b"));
}

#[test]
fn a_conflict_is_reported_and_neither_version_is_lost() {
    let world = writers();
    world.commit_all();
    run(&world, "sed -i s/one/by-a/ shared.txt", "sed -i s/one/by-b/ shared.txt; touch b");
    let text = world.session().prompt("Go").text();
    assert_has(&text, "Not merged from b (shared.txt: merge conflict)");
    assert!(world.read("shared.txt").starts_with("by-a\n") && world.exists("b"));
    let kept = text.split("Its version is in ").nth(1).unwrap().split(".\n").next().unwrap();
    assert!(world.read(format!("{kept}/shared.txt")).starts_with("by-b\n"));
}

#[test]
fn an_edit_in_a_worktree_asks_as_any_other_and_an_earlier_always_counts() {
    let world = writers();
    world.commit_all();
    act(&world, |role| Some(write(role, "x")));
    let mut acp = world
        .session_with(serde_json::json!({"fs": {"readTextFile": true, "writeTextFile": true}}));
    acp.set_option("mode", "balanced").result();
    acp.permission = Permission::Reject;
    assert_eq!(acp.prompt("Go").asks().len(), 2);
    assert!(!world.exists("A") && !world.exists("B"));
    acp.permission = Permission::AllowAlways;
    let turn = acp.prompt("Go");
    assert_eq!((turn.asks().len(), turn.calls("fs/write_text_file").len()), (1, 0));
    assert!(world.exists("A") && world.exists("B"));
    assert_has(world.run(&["trust", "list", "."]).ok().stdout, "edits");
}

#[test]
fn the_work_of_a_cancelled_agent_stays_in_its_worktree() {
    let world = writers();
    world.commit_all();
    world.model.otherwise(|request| match request.texts("tool").len() {
        0 => write(&role(request), "half"),
        _ => Reply::partial("Hm").stall(),
    });
    let mut acp = world.session();
    let prompt = acp.start_prompt("Go");
    world.model.wait_for_requests(4);
    acp.cancel();
    assert_has(acp.finish(prompt).text(), "Not merged from a (the work is unfinished)");
    assert!(!world.exists("A"));
}

#[test]
fn outside_git_writers_take_turns() {
    let world = writers();
    run(&world, "echo a >> old.txt", "echo b >> old.txt");
    assert_has(world.session().prompt("Go").shown(), "take turns");
    assert_eq!(
        (roles(&world).concat().as_str(), world.read("old.txt").as_str()),
        ("AABB", "old\na\nb\n")
    );
}
