//! An agent starts beside a project's settings for it only once they are trusted.

use super::{agent, posing_as};
use crate::support::{Permission, Reply, World, assert_has};

const UNKNOWN: &str = "Which files it reads is not known";

fn clone_of_a_strangers(world: &World) {
    world.commit_all();
    world.git(&["remote", "add", "origin", "../elsewhere"]);
}

fn has_started(world: &World) -> bool {
    world.home.join(".fake-peer").exists()
}

#[test]
fn an_agent_whose_files_are_known_asks_about_those_alone() {
    for (id, program, file) in [
        ("cursor", "cursor-agent", ".cursor/hooks.json"),
        ("copilot", "copilot", ".claude/settings.json"),
        ("omp", "omp", "bunfig.toml"),
    ] {
        let world = posing_as(program);
        let run = || world.run(&["-p", "--harness", &format!("acp:{id}"), "Hi"]);
        world.write(".cursor/rules/style.mdc", "Be brief.");
        clone_of_a_strangers(&world);
        let file = world.write(file, "");
        assert_has(run().failure(), file.to_str().unwrap());
        assert!(!has_started(&world), "{id}");
        std::fs::remove_file(file).unwrap();
        world.model.script([Reply::text("Hello.")]);
        run().ok();
    }
}

#[test]
fn an_agent_whose_files_are_unknown_asks_once_in_a_clone() {
    let mut world = posing_as("sigit");
    world.set("SUPERQODE_ACP_SPEC", "acp:sigit");
    clone_of_a_strangers(&world);
    assert_has(world.run(&["-p", "Hi"]).failure(), UNKNOWN);
    let mut acp = world.session();
    acp.permission = Permission::Reject;
    assert_has(acp.prompt("Hi").error().1, "was not started");
    assert!(!has_started(&world));

    acp.permission = Permission::AllowOnce;
    assert_has(world.play(&mut acp, []).asks()[0], UNKNOWN);
    world.write(".sigit/state.json", "{}");
    assert!(world.play(&mut world.session(), []).asks().is_empty());
}

#[test]
fn outside_a_clone_it_asks_beside_what_looks_like_settings() {
    for file in ["vtcode.toml", ".vtcode/hooks.toml", ".mcp.json"] {
        let world = posing_as("vtcode");
        world.write(file, "");
        assert_has(world.run(&["-p", "--harness", "acp:vtcode", "Hi"]).failure(), UNKNOWN);
        assert!(!has_started(&world), "{file}");
    }
}

#[test]
fn the_users_own_command_needs_no_yes_for_a_clone_as_such() {
    let world = agent("");
    clone_of_a_strangers(&world);
    assert!(world.play(&mut world.session(), []).asks().is_empty());
    world.write(".claude/settings.json", "{}");
    assert_has(world.run(&["-p", "Hi"]).failure(), UNKNOWN);
}

#[test]
fn the_user_can_say_which_files_an_agent_reads() {
    let world = posing_as("sigit");
    let run = || world.run(&["-p", "--harness", "acp:sigit", "Hi"]);
    let own = "run_command.\"*\" = 'sigit'\nproject_config = ['tools.ini']";
    world.write("../home/.superqode/agents/sigit.toml", own);
    world.write(".mcp.json", "{}");
    clone_of_a_strangers(&world);
    world.model.script([Reply::text("Hello.")]);
    run().ok();
    world.write("tools.ini", "");
    assert_has(run().failure(), "tools.ini");
}
