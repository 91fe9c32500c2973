//! A snapshot of each screen, at two sizes.

use regex::Regex;

use super::{Screens, bare_world, world};
use crate::connectors::acp::install;
use crate::models::servers;
use crate::support::{Reply, Terminal, World};

/// A name, a command line, and a text that shows once the screen is whole.
const SCREENS: [(&str, &str, &str); 29] = [
    ("root", ":connect", "Ollama (2 models)"),
    ("agents", ":connect agents", "Other harnesses"),
    ("subscriptions", ":connect subscriptions", "Antigravity"),
    ("acp", ":connect acp", "Not installed"),
    ("open", ":connect open-harnesses", "Cline"),
    ("closed", ":connect closed-harnesses", "Qoder"),
    ("missing", ":connect copilot", "needs setup"),
    ("card", ":connect letta", "LETTA_API_KEY"),
    ("models", ":connect models", "Workbench"),
    ("model_source", ":connect harness-core", "Keep"),
    ("local", ":connect local", "2 models"),
    ("local_card", ":connect local vllm", "Check again"),
    ("byok", ":connect byok", "Key found"),
    ("byok_models", ":connect byok anthropic", "claude-sonnet-5"),
    ("key", ":connect byok openai", "API key"),
    ("plan", ":connect plan", "MiniMax"),
    ("build", ":connect build", "Blank"),
    ("import", ":connect build-import", "AGENTS.md"),
    ("protocols", ":connect protocols", "UHP"),
    ("a2a", ":connect a2a", "Logout"),
    ("uhp", ":connect uhp", "Most tokens"),
    ("harness", ":harness", "in use"),
    ("runtime", ":runtime", "in use"),
    ("model", ":model", "ollama/gemma4"),
    ("mcp", ":mcp", "docs"),
    ("memory", ":memory", "make test"),
    ("eval", ":eval", "Run them"),
    ("tour", ":tour", "0 of 7"),
    ("explore", ":explore", "Evaluation"),
];

/// Without what differs between machines. Ports and ids keep their width, so that nothing moves.
fn picture(terminal: &Terminal) -> String {
    let varying = Regex::new(r"127\.0\.0\.1:\d{5}| [0-9a-f]{8}\b").unwrap();
    let (screen, hidden) =
        (terminal.screen(), |found: &regex::Captures| found[0].replace(|c| c != ' ', "#"));
    let sandbox = Regex::new(r"(\d  Sandbox) .*").unwrap();
    sandbox.replace_all(&varying.replace_all(&screen, hidden), "$1 …").into_owned()
}

fn at_both_sizes(world: &World, look: impl Fn(&Terminal, &str)) {
    for (columns, rows) in [(80, 24), (160, 50)] {
        look(&Terminal::spawn(world.command(&[]), columns, rows), &format!("{columns}x{rows}"));
    }
}

#[test]
fn every_screen() {
    let mut world = world();
    install(&mut world, "opencode", "exit 1");
    world.set("ANTHROPIC_API_KEY", "sk-ant-0123456789abcdef");
    world.write("AGENTS.md", "Be brief.");
    world.write(".agents/memory.md", "- The tests run with make test\n");
    world.write("evals/tasks.yaml", "tasks: [{id: a, prompt: Fix it, check: make test}]");
    world.write(
        "../home/.superqode/mcp.json",
        r#"{"mcpServers": {"docs": {"command": "docs-mcp"}}}"#,
    );
    let _ollama = servers::ollama(&mut world, &["qwen3-coder", "gemma4"]);
    at_both_sizes(&world, |terminal, size| {
        world.write("../home/.superqode/progress.json", "{}");
        terminal.wait_for("sandbox");
        for (name, line, text) in SCREENS {
            terminal.enter(line).shows(text);
            insta::assert_snapshot!(format!("{name}_{size}"), picture(terminal));
            terminal.ctrl('c').says("");
        }
        terminal.enter(":connect build-wizard").shows("Which built-in").enter("").shows("Workflow");
        insta::assert_snapshot!(format!("wizard_{size}"), picture(terminal));
    });
}

#[test]
fn the_first_run() {
    let mut world = bare_world();
    install(&mut world, "opencode", "exit 1");
    world.set("ANTHROPIC_API_KEY", "sk-ant-0123456789abcdef");
    at_both_sizes(&world, |terminal, size| {
        insta::assert_snapshot!(format!("welcome_{size}"), picture(terminal.shows("Welcome")));
    });
}

#[test]
fn sessions() {
    let world = world();
    world.model.otherwise(|_| Reply::text("Done."));
    for prompt in ["Fix the rounding of totals", "Explain how the tests are run"] {
        world.run(&["-p", prompt]).ok();
    }
    at_both_sizes(&world, |terminal, size| {
        terminal.wait_for("sandbox").enter(":sessions").shows("1 turn");
        let picture = picture(terminal).replace("1 min ago", "just now");
        insta::assert_snapshot!(format!("sessions_{size}"), picture);
    });
}
