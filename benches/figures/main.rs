//! Speed and memory against the scripted model, beside the targets. See `docs/performance.md`.

#![cfg(test)]

#[path = "../../tests/it/support/mod.rs"]
pub mod support;

mod agent;
mod growth;
mod memory;
mod race;
mod relay;
mod row;
mod search;
mod start;
mod steps;
mod store;
mod terminal;
mod training;

use std::process::ExitCode;

use row::Row;

type Measure = fn() -> Vec<Row>;

const GROUPS: &[(&str, Measure)] = &[
    ("start", start::times),
    ("request", start::request_sizes),
    ("step", steps::in_a_small_repository),
    ("large", steps::in_a_large_repository),
    ("search", search::beside_ripgrep),
    ("long", steps::in_a_long_session),
    ("list", store::listing),
    ("load", store::loading),
    ("memory", memory::after_turns),
    ("flood", memory::under_a_flood),
    ("relay", relay::of_an_acp_agent),
    ("tui", terminal::figures),
    ("growth", growth::at_two_sizes),
];

/// These run only when named, and alone.
const ALONE: [(&str, fn()); 3] =
    [("race", race::run), ("text-turn", training::text), ("tool-turn", training::tools)];

fn main() -> ExitCode {
    let (flags, wanted): (Vec<_>, Vec<_>) =
        std::env::args().skip(1).partition(|argument| argument.starts_with('-'));
    // `cargo test --all-targets` starts this too.
    if !flags.iter().any(|flag| flag == "--bench") {
        return ExitCode::SUCCESS;
    }
    if let Some((_, run)) = ALONE.iter().find(|(name, _)| wanted == [*name]) {
        run();
        return ExitCode::SUCCESS;
    }
    let names: Vec<_> = GROUPS.iter().map(|(name, _)| *name).collect();
    if let Some(unknown) = wanted.iter().find(|name| !names.contains(&name.as_str())) {
        eprintln!("There is no group `{unknown}`. The groups are: {}.", names.join(", "));
        return ExitCode::FAILURE;
    }
    println!("{}\n\n{}", agent::binary().display(), row::HEADING);
    for &(name, measure) in GROUPS {
        if wanted.is_empty() || wanted.iter().any(|wanted| wanted == name) {
            measure().iter().for_each(|row| println!("| {name:<7} {row}"));
        }
    }
    ExitCode::SUCCESS
}
