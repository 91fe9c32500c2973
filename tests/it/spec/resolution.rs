//! Which spec a session runs.

use std::fs;

use serde_json::json;

use super::{marked, refusal_to_open, request, running, validated};
use crate::support::{Acp, Reply, World, assert_has, assert_lacks};

fn session_with_flags(world: &World, flags: &[&str]) -> Acp {
    let command = world.command(&[&["serve", "acp"], flags].concat());
    let mut acp = Acp::spawn(command, &world.workspace);
    acp.initialize(json!({}));
    acp.new_session();
    acp
}

#[test]
fn each_step_gives_way_to_the_one_before_it() {
    let mut world = World::new();
    assert_eq!(running(&world, &mut world.session()), "unmarked");
    for (path, name) in [
        ("harnesses/a.yaml", "last-folder"),
        ("harness/z.yaml", "folder"),
        ("harness/b.yml", "sorted-first"),
        (".superqode/harnesses/a.yaml", "hidden-folders"),
        (".superqode/harness/a.yaml", "hidden-folder"),
        ("harness.yml", "short-suffix"),
        ("harness.yaml", "versioned"),
        ("superqode.local.yaml", "local"),
    ] {
        world.write(path, marked(name));
        assert_eq!(running(&world, &mut world.session()), name);
    }
    for name in ["chosen", "dir", "variable", "flag"] {
        world.write(format!("{name}/spec.yaml"), marked(name));
    }
    world.write("superqode.yaml", "superqode:\n  harness: chosen/spec.yaml\n");
    assert_eq!(running(&world, &mut world.session()), "chosen");
    assert_eq!(running(&world, &mut session_with_flags(&world, &["--dir", "dir"])), "dir");
    world.set("SUPERQODE_HARNESS", "versioned");
    assert_eq!(running(&world, &mut session_with_flags(&world, &["--dir", "dir"])), "versioned");
    world.set("SUPERQODE_ACP_SPEC", "variable/spec.yaml");
    assert_eq!(running(&world, &mut world.session()), "variable");
    let mut flagged = session_with_flags(&world, &["--spec", "flag/spec.yaml"]);
    assert_eq!(running(&world, &mut flagged), "flag");
    assert_eq!(running(&world, &mut session_with_flags(&world, &["--harness", "Local"])), "local");
}

#[test]
fn each_session_of_one_process_resolves_from_its_own_folder() {
    let mut world = World::new();
    world.set("SUPERQODE_ACP_SPEC", "");
    for (path, name) in [("harness.yaml", "top"), ("../other/harness.yaml", "other")] {
        world.write(path, marked(name));
    }
    world.write("sub/file", "");
    let mut acp = world.session();
    let first = acp.session.clone();
    for (cwd, name) in [(world.root.join("other"), "other"), (world.path("sub"), "unmarked")] {
        acp.open("session/new", json!({"cwd": cwd})).result();
        assert_eq!(running(&world, &mut acp), name);
    }
    acp.session = first;
    assert_eq!(running(&world, &mut acp), "top");
}

#[test]
fn a_headless_run_resolves_as_a_session_does() {
    let world = World::new();
    world.write("harness/team.yaml", marked("team"));
    world.write("../other/harness.yaml", marked("other"));
    for (args, name) in [
        (&["--json", "-p", "Hi"][..], "team"),
        (&["harness", "run", "--json", "-p", "Hi"], "team"),
        (&["harness", "run", "--json", "--working-dir", "../other", "-p", "Hi"], "other"),
        (&["harness", "run", "--json", "--spec", "template:core", "-p", "Hi"], "core"),
    ] {
        world.model.script([Reply::text("Ok.")]);
        assert_eq!(world.run(args).ok().json()["harness"], name);
    }
}

#[test]
fn a_pinned_template_is_never_replaced_by_a_file_of_the_project() {
    let mut world = World::new();
    world.write("harness.yaml", marked("core"));
    world.write("core", marked("impostor"));
    for pin in ["template:core", "template:CORE", "core"] {
        world.set("SUPERQODE_ACP_SPEC", pin);
        let sent = request(&world, &mut world.session());
        assert_eq!(sent.tool_names(), ["read_file", "write_file", "edit_file", "bash"]);
        assert_lacks(sent.system(), "MARK");
    }
    world.set("SUPERQODE_ACP_SPEC", "template:codng");
    assert_has(refusal_to_open(&world), "no template `codng`. Did you mean `coding`");
}

#[test]
fn every_listed_template_runs_and_only_the_benchmark_one_is_looser_than_coding() {
    let mut world = World::new();
    crate::connectors::python::use_fake(&mut world);
    let listed = world.run(&["harness", "list-templates", "--json"]).ok().json();
    let names: Vec<_> =
        listed.as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap()).collect();
    for name in ["core", "coding", "workbench", "no-tool", "qwen-coding", "benchmark-coding"] {
        assert!(names.contains(&name), "{name}");
        assert_has(world.run(&["harness", "list-templates"]).ok().stdout, &format!("\n{name} "));
    }
    for name in names {
        world.set("SUPERQODE_ACP_SPEC", format!("template:{name}"));
        world.model.script([Reply::bash(&format!("touch {name}"))]);
        world.model.otherwise(|_| Reply::text("Ok."));
        assert_eq!(world.run(&["--json", "-p", "Hi"]).ok().json()["harness"], name);
        assert_eq!(world.exists(name), name == "benchmark-coding", "{name}");
        let toolless = world.model.last_request().tool_names().is_empty();
        assert_eq!(toolless, name.ends_with("no-tool"), "{name}");
    }
}

#[test]
fn the_benchmark_template_leaves_nothing_of_its_own_in_the_task_folder() {
    let mut world = World::new();
    world.set("SUPERQODE_ACP_SPEC", "template:benchmark-coding");
    world.model.script([Reply::bash("touch ../outside"), Reply::text("Ok.")]);
    assert!(world.session().prompt("Go").asks().is_empty());
    assert_has(world.model.last_request().system(), "never ask");
    assert!(world.exists("../outside"));
    assert_eq!(fs::read_dir(&world.workspace).unwrap().count(), 0);
}

#[test]
fn a_broken_spec_never_falls_through_to_the_next() {
    for path in ["superqode.local.yaml", "harness.yaml", ".superqode/harness/a.yaml"] {
        let world = World::new();
        world.write("harnesses/fine.yaml", marked("fine"));
        let file = world.write(path, "name: a\nexecution_policy:\n  allow_shell: maybe\n");
        let cause = format!(
            "{}:3: execution_policy.allow_shell: expected true or false, found `maybe`",
            file.display()
        );
        assert_has(refusal_to_open(&world), &cause);
        assert_has(world.run(&["-p", "Hi"]).failure(), &cause);
        assert!(world.model.requests().is_empty());
    }
}

#[test]
fn a_spec_that_is_named_and_absent_is_an_error() {
    let mut world = World::new();
    std::os::unix::fs::symlink("gone.yaml", world.path("harness.yaml")).unwrap();
    assert_has(refusal_to_open(&world), "harness.yaml: No such file");
    world.write("superqode.yaml", "superqode:\n  harness: cor\n");
    assert_has(
        refusal_to_open(&world),
        "superqode.yaml:2: superqode.harness: there is no harness `cor`",
    );
    assert_has(world.run(&["--dir", "empty", "-p", "Hi"]).failure(), "there is no spec in");
    world.set("SUPERQODE_ACP_SPEC", "absent.yaml");
    assert_has(refusal_to_open(&world), "absent.yaml: No such file");
}

#[test]
fn other_yaml_in_a_harness_folder_is_passed_over() {
    let world = World::new();
    world.write("superqode.yaml", "# nothing yet\n");
    world.write("harness/a-compose.yaml", "services:\n  db: {name: postgres}\n");
    world.write("harness/b-template.yaml", "{{ if x }}\n  name: [\n");
    world.write("harness/c-huge.yaml", "- name: row\n".repeat(100_000));
    world.write("harness/d-latin.yaml", b"caf\xe9:\n  name: x\n");
    world.write("harness/e-package.json", r#"{"name": "tool"}"#);
    world.write("harness/f-empty.yaml", "");
    world.write("harness/g-evals.yaml", "name: smoke\ntasks: []\n");
    world.write("harness/z.yaml", marked("real"));
    assert_eq!(running(&world, &mut world.session()), "real");
    world.write("harness/y.yaml", "name: [half\n");
    assert_has(refusal_to_open(&world), "y.yaml:");
}

#[test]
fn an_edit_applies_at_the_next_prompt_and_a_bad_one_stops_only_that_prompt() {
    let world = World::new();
    world.write("harness.yaml", marked("before"));
    let mut acp = world.session();
    assert_eq!(running(&world, &mut acp), "before");
    world.write("harness.yaml", "name: x\nagents: one\n");
    assert_has(acp.prompt("Hello").error().1, "harness.yaml:2: agents: expected a list");
    world.write("harness.yaml", marked("after"));
    assert_eq!(running(&world, &mut acp), "after");
}

#[test]
fn a_child_overrides_a_key_under_its_other_name() {
    let world = World::new();
    let retrying = |key| format!("workflow: {{config: {{{key}, failure_policy: {{{key}}}}}}}");
    world.write("parent.yaml", format!("inherits: coding\n{}", retrying("max_retries: 1")));
    world.write("child.yaml", format!("inherits: parent.yaml\n{}", retrying("retries: 7")));
    let shown = world.run(&["harness", "show", "child.yaml"]).ok().stdout;
    assert_eq!(shown.matches("max_retries: 7").count(), 2, "{shown}");
}

#[test]
fn a_child_merges_mappings_and_replaces_lists() {
    let world = World::new();
    world.write(
        "../home/company.yaml",
        "name: company\ninherits: coding\nmodel_policy: {temperature: 0.7}\n\
         execution_policy: {allow_shell: false}\nagents: [{id: a, system_prompt: OLD, tools: [glob]}]\n",
    );
    world
        .write("specs/team.yaml", "extends: ~/company.yaml\nexecution_policy: {allow_write: no}\n");
    let child =
        "inherits: team.yaml\nagents: [{id: b, system_prompt: NEW, tools: [read, write, bash]}]";
    world.write("specs/mine.yaml", child);
    let sent = request(&world, &mut session_with_flags(&world, &["--spec", "specs/mine.yaml"]));
    assert_eq!((sent.tool_names(), &sent.body["temperature"]), (vec!["read_file"], &json!(0.7)));
    assert_has(sent.system(), "NEW");
    assert_lacks(sent.system(), "OLD");
    assert_eq!(validated(&world, "specs/mine.yaml")["name"], "company");
}

#[test]
fn a_fault_in_a_parent_or_in_the_chain_names_its_own_file() {
    let world = World::new();
    world.write("harness.yaml", "name: child\ninherits: base.yaml\n");
    assert_has(
        refusal_to_open(&world),
        "harness.yaml:2: inherits: `base.yaml` is neither a file nor",
    );
    world.write("base.yaml", "\nflavor: spicy\n");
    assert_has(refusal_to_open(&world), "base.yaml:2: flavor: `spicy` is not one of");
    world.write("base.yaml", "inherits: ./harness.yaml\n");
    assert_has(refusal_to_open(&world), "base.yaml:1: inherits: a cycle");

    let chain = |parents: usize| {
        world.write("harness.yaml", "inherits: p1.yaml\n");
        for n in 1..parents {
            world.write(format!("p{n}.yaml"), format!("inherits: p{}.yaml\n", n + 1));
        }
        world.write(format!("p{parents}.yaml"), "name: deep\n");
    };
    chain(16);
    assert_eq!(validated(&world, "harness.yaml")["name"], "deep");
    chain(17);
    assert_has(refusal_to_open(&world), "more than 16 parents");
}
