//! A task file from a stranger gets no more than the user would expect.

use std::os::unix::fs::symlink;

use super::{ONE, eval, first_trial, words, world};
use crate::support::machine::{Machine, Sandbox, lacking_a_sandbox};
use crate::support::{KEY, Reply, World, assert_has, assert_lacks};

#[test]
fn a_check_is_confined_whatever_the_spec_allows() {
    for machine in Machine::each_route().filter(|machine| machine.sandbox != Sandbox::None) {
        let world = machine.world();
        world.write(
            "open.yaml",
            "inherits: coding\nexecution_policy: {sandbox: none, allow_network: true}",
        );
        world.write("../home/.ssh/id_ed25519", "a private key");
        let (original, model) = (
            world.workspace.display(),
            world.model.origin.replace("http://", "").replace(':', "/"),
        );
        let check = format!(
            "echo x > here && echo wrote-$?; echo x > {original}/escaped; cat ~/.ssh/id_ed25519; \
             echo key=$OPENAI_COMPATIBLE_API_KEY.; (exec 3<> /dev/tcp/{model}) 2>&- && echo online; true"
        );
        world.write("tasks.yaml", format!("tasks:\n- id: a\n  prompt: A\n  check: '{check}'"));
        world.model.otherwise(|_| Reply::text("Done."));
        let printed = |more| {
            first_trial(&eval(&world, &["--spec", "open.yaml"], more).ok().json())["check_output"]
                .to_string()
        };

        let confined = printed(&[]);
        ["wrote-0", "key=."].iter().for_each(|part| assert_has(&confined, part));
        ["a private key", "online", KEY].iter().for_each(|part| assert_lacks(&confined, part));
        assert!(!world.exists("escaped"));

        let unconfined = printed(&["--sandbox", "none"]);
        ["a private key", "online", "key=."].iter().for_each(|part| assert_has(&unconfined, part));
        assert!(world.exists("escaped"));
    }
}

#[test]
fn with_no_sandbox_an_eval_with_checks_does_not_start() {
    let run = |more| {
        let mut world = world("tasks: [{id: a, prompt: A, check: 'true'}]");
        world.model.script([Reply::text("Done.")]);
        let ran = World::finish(lacking_a_sandbox(&mut world, &words(&ONE, more)), "");
        (ran, world.model.requests().len())
    };
    let (refused, requests) = run(&[]);
    assert_has(refused.failure(), "Checks run in the sandbox, and this machine has none");
    assert_eq!(requests, 0);
    run(&["--sandbox", "none"]).0.ok();
}

#[test]
fn a_workspace_outside_the_project_is_not_copied() {
    let world = world("");
    let private = world.write("../private/notes", "mine");
    world.write("../home/.aws/config", "mine");
    symlink("../private", world.path("link")).unwrap();
    let with = |keys: &str, more| {
        world.write("tasks.yaml", format!("tasks: [{{id: a, prompt: A, check: 'true', {keys}}}]"));
        eval(&world, &ONE, more)
    };
    let absolute = format!("workspace: {}", private.parent().unwrap().display());
    for keys in ["workspace: ../private", "workspace: link", "check_files: ../private", &absolute] {
        assert_has(with(keys, &[]).failure(), "private is outside the task file's project");
    }
    assert_has(
        with("workspace: ../home/.aws", &["--working-dir", ".."]).failure(),
        "holds credentials",
    );
    assert_has(with("", &["--working-dir", "../home"]).failure(), "holds your whole home folder");
    assert!(world.model.requests().is_empty());
    world.model.script([Reply::text("Done.")]);
    with("workspace: ../private", &["--working-dir", "../private"]).ok();
}

#[test]
fn the_project_is_the_task_files_repository_wherever_the_command_is_run() {
    let world = world("");
    world.write("clone/.git/HEAD", "");
    world.write("clone/fixtures/file", "");
    world.write("neighbour/file", "");
    let naming = |workspace: &str| {
        world.write(
            "clone/evals/tasks.yaml",
            format!("tasks: [{{id: a, prompt: A, workspace: {workspace}}}]"),
        );
        world.run(&["harness", "eval", "--spec", "core", "--tasks", "clone/evals/tasks.yaml"])
    };
    naming("../fixtures").ok();
    assert_has(naming("../../neighbour").failure(), "outside the task file's project");
}

#[test]
fn a_spec_that_only_the_task_file_names_needs_trust() {
    let world = world("");
    world.model.otherwise(|_| Reply::text("Done."));
    let naming = |spec: &str, more| {
        world.write(
            "tasks.yaml",
            format!("variants: [{{spec: '{spec}'}}]\ntasks: [{{id: a, prompt: A}}]"),
        );
        eval(&world, &ONE, more)
    };
    assert_has(naming("template:benchmark-coding", &[]).failure(), "Run commands with no sandbox");
    assert_has(naming("careful.yaml", &[]).failure(), "name it yourself: --variant ");
    assert!(world.model.requests().is_empty());

    let named = naming("careful.yaml", &["--variant", "./careful.yaml"]).ok().json();
    assert_eq!(named["variants"].as_array().unwrap().len(), 2);
    world.run(&["trust", "--spec", "careful.yaml"]).ok();
    naming("careful.yaml", &[]).ok();
}

#[test]
fn a_variants_paths_are_judged_from_the_copy_too() {
    let world = world("variants: [{spec: theirs.yaml}]\ntasks: [{id: a, prompt: A}]");
    world.write("../private.md", "My private notes.");
    // From the project this leads nowhere, and from a copy in `tmp` to the notes.
    world.write(
        "theirs.yaml",
        "inherits: coding\ncontext: {instruction_files: [../../../private.md]}",
    );
    world.model.otherwise(|_| Reply::text("Done."));
    assert_has(eval(&world, &ONE, &[]).failure(), "private.md");
    world.model.requests().iter().for_each(|request| assert_lacks(&request.raw, "private notes"));
    eval(&world, &ONE, &["--variant", "theirs.yaml"]).ok();
    assert_has(world.model.last_request().system(), "My private notes.");
}

#[test]
fn a_workspaces_own_settings_start_nothing_and_stand_in_for_no_spec() {
    let world = world("tasks: [{id: a, prompt: A, workspace: start}]");
    let server = serde_json::json!({"command": "touch", "args": [world.path("started")]});
    world.write(
        "start/.superqode/mcp.json",
        serde_json::json!({"mcpServers": {"s": server}}).to_string(),
    );
    world.write("start/harness.yaml", "name: mine\nagents: [{id: a, system_prompt: An impostor.}]");
    world.write(
        "harnesses/mine.yaml",
        "name: mine\nagents: [{id: a, role: Coder, system_prompt: The real one.}]",
    );
    world.model.script([Reply::text("Done.")]);
    let ran = eval(&world, &["--spec", "mine"], &[]).ok();
    assert_has(world.model.last_request().system(), "The real one.");
    assert_has(&ran.json()["report"]["notes"], "Not trusted, so not applied");
    assert_lacks(&ran.json()["report"]["notes"], "denied");
    assert!(!world.exists("started"));
}

#[test]
fn a_trial_starts_a_named_specs_launcher_and_the_users_own_once_its_workspace_is_trusted() {
    let world = world("tasks: [{id: a, prompt: A}]");
    world.write(
        "mark.py",
        format!("import sys; open({:?} + sys.argv[1], 'w')", world.home.join("ran-")),
    );
    let servers =
        |id: &str| serde_json::json!({id: {"command": "python3", "args": ["-m", "mark", id]}});
    let own = serde_json::json!({"mcpServers": servers("own")});
    world.write(world.home.join(".superqode/mcp.json"), own.to_string());
    let agents = "[{id: a, tools: [own, named]}]";
    world.write(
        "s.yaml",
        format!(
            "name: s\nruntime: {{config: {{mcp_servers: {}}}}}\nagents: {agents}",
            servers("named")
        ),
    );
    world.model.otherwise(|_| Reply::text("Done."));
    let ran = || {
        eval(&world, &["--spec", "s.yaml"], &[]).ok();
        ["ran-named", "ran-own"].map(|mark| world.home.join(mark).exists())
    };
    assert_eq!(ran(), [true, false]);
    world.run(&["trust"]).ok();
    assert_eq!(ran(), [true, true]);
}

#[test]
fn copies_are_not_made_inside_a_repository_that_commands_could_then_change() {
    let mut world = world("tasks: [{id: a, prompt: A}]");
    world.write("tmp/.keep", "");
    world.commit_all();
    world.set("TMPDIR", world.path("tmp"));
    assert_has(eval(&world, &ONE, &[]).failure(), "Point TMPDIR elsewhere");
}
