//! The agent's resident memory.

use crate::agent::{initialized, peak_resident, repository, resident, session, turn};
use crate::row::Row;
use crate::support::{Reply, World};

const RUNS: usize = 5;

/// With this many sessions open, each after a turn that reads, writes and runs a command.
fn resident_with(world: &World, sessions: usize) -> u64 {
    let mut acp = initialized(world);
    for _ in 0..sessions {
        acp.new_session();
        let (read, write) = (Reply::read("notes.txt"), Reply::write("notes.txt", "two\n"));
        turn(world, &mut acp, [read, write, Reply::bash("echo one > notes.txt")]);
    }
    let bytes = resident(acp.child.id());
    acp.close();
    bytes
}

fn resident_after_text(world: &World) -> u64 {
    let mut acp = session(world);
    turn(world, &mut acp, []);
    let bytes = resident(acp.child.id());
    acp.close();
    bytes
}

pub fn after_turns() -> Vec<Row> {
    let world = &repository(100);
    let runs = |sessions| (0..RUNS).map(move |_| resident_with(world, sessions));
    vec![
        Row::memory("Memory after a turn of text", (0..RUNS).map(|_| resident_after_text(world)))
            .at_most(15.0),
        Row::memory("Memory after a turn with tools", runs(1)).at_most(15.0),
        Row::memory("Memory with 100 open sessions", runs(100)).at_most(60.0),
    ]
}

pub fn under_a_flood() -> Vec<Row> {
    let peak = |amount: &str| {
        let run = |_| {
            let world = World::new();
            let (mut acp, command) = (session(&world), format!("yes flood | head -c {amount}"));
            turn(&world, &mut acp, [Reply::bash(&command)]);
            peak_resident(acp.child.id())
        };
        Row::memory(&format!("Peak memory while a command prints {amount}"), (0..RUNS).map(run))
    };
    peak("200MB").and_flat_from(peak("1kB")).into()
}
