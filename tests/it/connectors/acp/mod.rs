//! ACP agents as harnesses.

mod bad_input;
mod credentials;
mod menu;
mod project_files;
mod real;
mod requests;
mod sessions;
mod updates;

use serde_json::{Value, json};

use super::conformance::{Kit, Reach, fake, fake_world, pin};
use crate::support::{Reply, World, binary};

conformance!(fake_agent, Kit::new(agent(""), Reach::Brokered));
conformance!(our_own_server, Kit::new(ourselves(), Reach::Brokered));

/// The fake, as an agent of which nothing is known, under these lines of a spec.
pub fn agent(yaml: &str) -> World {
    let mut world = fake_world();
    pin(&mut world, json!({"backend": "acp", "config": {"command": fake("acp")}}), yaml);
    world
}

/// The fake, on `PATH` under the name of a real agent's program.
pub fn posing_as(program: &str) -> World {
    let mut world = fake_world();
    install(&mut world, program, &format!("exec {} \"$@\"", fake_line()));
    world
}

pub fn fake_line() -> String {
    let words: Vec<String> = serde_json::from_value(fake("acp")).unwrap();
    shlex::try_join(words.iter().map(String::as_str)).unwrap()
}

/// Puts a shell script on a `PATH` that has no agent of this machine's.
pub fn install(world: &mut World, program: &str, script: &str) {
    let path = format!("../bin/{program}");
    world.write(&path, format!("#!/bin/sh\n{script}\n"));
    world.set_mode(&path, 0o755);
    for tool in ["sh", "bash", "git", "bwrap", "python3", "sleep", "cat", "grep"] {
        let folders = std::env::split_paths(&std::env::var_os("PATH").unwrap()).collect::<Vec<_>>();
        let system = ["/usr/bin".into()].into_iter().chain(folders).map(|it| it.join(tool));
        let link = format!("../bin/{tool}");
        let found = system.filter(|it| it.is_file() && !world.exists(&link)).take(1);
        found.for_each(|found| world.link(&link, found));
    }
    world.set("PATH", world.root.join("bin"));
}

fn ourselves() -> World {
    let mut world = World::new();
    let command = json!([binary(), "serve", "acp"]);
    let config = json!({"command": command, "key_env": ["OPENAI_COMPATIBLE_API_KEY"]});
    pin(&mut world, json!({"backend": "acp", "config": config}), "");
    world
}

/// The params of each message with this method that the fake was sent. `start` is its own start.
pub fn sent(world: &World, method: &str) -> Vec<Value> {
    let log = world.read(world.home.join(".fake-peer/acp.jsonl"));
    let messages = log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    messages.filter(|it| it["method"] == method).map(|it| it["params"].clone()).collect()
}

fn answers(world: &mut World, answers: Value) {
    world.set("FAKE_ACP", answers.to_string());
}

fn rpc(method: &str, params: Value) -> Reply {
    Reply::call("rpc", json!({"method": method, "params": params}))
}

fn update(kind: &str, mut fields: Value) -> Reply {
    fields["sessionUpdate"] = kind.into();
    Reply::call("update", fields)
}

fn end(answer: Value) -> Reply {
    Reply::call("end", answer)
}

/// The answers to the fake's requests so far.
fn told(world: &World) -> Vec<Value> {
    let results = world.model.last_request().texts("tool");
    results.iter().filter_map(|text| serde_json::from_str(text).ok()).collect()
}
