//! Codex, Claude Code, Muse Code and the Antigravity CLI: their kits, and what all of them must do.

mod bad_input;
mod fakes;
mod listing;
mod mcp;
pub mod real_claude;
pub mod real_codex;

use serde_json::{Value, json};

use super::conformance::{Kit, Reach, fake, fake_world, pin, real};
use crate::support::{KEY, Latch, Permission, Reply, Turn, World, assert_has, eventually};

/// A backend, and the name of its fake.
type Peer = (&'static str, &'static str);

const CODEX: Peer = ("codex-cli", "codex");
const CLAUDE: Peer = ("claude-agent-sdk", "claude");
const MUSE: Peer = ("muse", "muse");
const AGY: Peer = ("antigravity-cli", "agy");

/// `config` is added to its `runtime.config`.
fn kit_with((backend, program): Peer, mut config: Value, yaml: &str) -> Kit {
    let mut world = fake_world();
    world.set("ANTHROPIC_API_KEY", KEY);
    config["command"] = fake(program);
    config["writable"] = json!(["~/.fake-peer/"]);
    pin(&mut world, json!({"backend": backend, "config": config}), yaml);
    Kit::new(world, if backend == AGY.0 { Reach::Observed } else { Reach::Brokered })
}

fn kit(peer: Peer) -> Kit {
    kit_with(peer, json!({}), "")
}

/// The real peers are found on `PATH`, as a user's are.
fn real_world(mut world: World, (backend, program): Peer, config: Value, yaml: &str) -> World {
    let folder = real(&format!("node_modules/.bin/{program}")).with_file_name("");
    world.set("PATH", format!("{}:{}", folder.display(), std::env::var("PATH").unwrap()));
    pin(&mut world, json!({"backend": backend, "config": config}), yaml);
    world
}

/// Server-sent events, each named by its type.
pub fn stream(events: impl IntoIterator<Item = Value>) -> Reply {
    let frame = |it: Value| format!("event: {}\ndata: {it}\n\n", it["type"].as_str().unwrap());
    Reply::raw(200, "text/event-stream", events.into_iter().map(frame))
}

fn fresh_id() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}

/// One prompt, in which the model makes these calls and then stops.
fn play(kit: &Kit, permission: Permission, calls: impl IntoIterator<Item = Reply>) -> Turn {
    kit.script(calls.into_iter().chain([(kit.say)("Done.")]));
    let mut acp = kit.world.session();
    acp.permission = permission;
    let turn = acp.prompt("Go on");
    assert_eq!(turn.stop(), "end_turn");
    turn
}

fn statuses(turn: &Turn) -> Vec<String> {
    turn.tools().iter().map(|tool| tool["status"].as_str().unwrap().to_owned()).collect()
}

/// A prompt that arrives while the model answers is answered in the same run.
fn is_steered(kit: Kit) {
    let latch = Latch::default();
    kit.script([(kit.say)("First.").after(&latch), (kit.say)("Second.")]);
    let mut acp = kit.world.session();
    let first = acp.start_prompt("Begin");
    eventually("the first step", || !kit.steps().is_empty());
    let second = acp.start_prompt("Add a plum");
    eventually("the steering is taken", || kit.world.log(&acp.session).contains("Add a plum"));
    latch.open();
    assert_has(acp.finish(first).text(), "Second.");
    assert_eq!(acp.finish(second).stop(), "end_turn");
    assert_eq!(kit.heard().matches("Add a plum").count(), 1);
    assert_eq!(kit.world.log(&acp.session).matches("run.started").count(), 1);
}

/// Gives what the model was sent after the pick. The conversation goes on.
fn picks_a_model_of_its_own(kit: &Kit, model: &str) -> String {
    let mut acp = kit.world.session();
    let turn = kit.exchange(&mut acp, "Remember the apricot", "Noted well.");
    assert_has(json!(turn.updates("config_option_update")), &format!("\"{model}\""));
    acp.set_option("model", model).result();
    kit.exchange(&mut acp, "Which fruit was it", "The same one.");
    assert_eq!(kit.heard().matches("Noted well.").count(), 1);
    kit.heard()
}

/// `store` is where it keeps its sessions, under the home folder.
fn is_told_what_it_lost(kit: Kit, store: &str) {
    let mut acp = kit.world.session();
    kit.exchange(&mut acp, "Remember the apricot", "Noted well.");
    acp.close();
    std::fs::remove_dir_all(kit.world.home.join(store)).unwrap();
    let mut again = kit.world.serve();
    again.initialize(json!({}));
    again.load(&acp.session).result();
    let turn = kit.exchange(&mut again, "Which fruit was it", "The same one.");
    assert_has(turn.shown(), "no longer has this session");
    assert_eq!(kit.heard().matches("Noted well.").count(), 1);
}

#[cfg(target_os = "linux")]
fn leaves_no_command_after_a_cancel(kit: Kit, bash: fn(&str) -> Reply) {
    let pulse = crate::support::machine::Pulse::new(&kit.world);
    kit.script([bash("exec 9>alive; sleep 600")]);
    let mut acp = kit.world.session();
    let prompt = acp.start_prompt("Wait");
    if kit.reach == Reach::Brokered {
        acp.wait_for_ask();
    }
    eventually("the command runs", || pulse.beats());
    acp.cancel();
    assert_eq!(acp.finish(prompt).stop(), "cancelled");
    pulse.stops();
    kit.exchange(&mut acp, "Be quick now", "At once.");
    assert_has(kit.heard(), "Wait");
}

conformance!(codex, kit(CODEX));
conformance!(claude, kit(CLAUDE));
conformance!(muse, kit(MUSE));
conformance!(antigravity, kit(AGY));
