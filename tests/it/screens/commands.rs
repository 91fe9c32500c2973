//! `:sessions`, `:mcp`, `:memory`, `:eval`, `:explore` and `:tour`.

use serde_json::{Value, json};

use super::{Screens, open, world};
use crate::models::servers;
use crate::support::{KEY, Reply, Terminal, assert_has, assert_lacks, binary};

const PROGRESS: &str = "../home/.superqode/progress.json";

#[test]
fn a_session_begun_in_an_editor_is_found_by_its_title_and_goes_on() {
    let world = world();
    world
        .model
        .otherwise(|request| Reply::text(&format!("Heard {}.", request.texts("user").len())));
    world.write(".superqode/sessions/old.meta.json", "{\"title\": \"The Python edition's\"}");
    let ids = ["About plums", "About pears"].map(|prompt| {
        let mut editor = world.session();
        editor.prompt(prompt);
        editor.close();
        editor.session.clone()
    });
    let terminal = open(&world);
    assert_has(terminal.enter(":sessions").shows("1 turn").highlighted(), "About pears");
    terminal.enter("plum").says("Resumed").says("Heard 1.").enter("More").says("Heard 2.");
    assert_has(world.model.last_request().raw, "About plums");

    terminal.enter(&format!(":sessions switch {}", &ids[1][..13])).says("About pears");
    terminal.enter(":resume ffff").says("No session has the id `ffff`.");
}

#[test]
fn mcp_lists_without_starting_and_the_doctor_says_why_a_server_fails() {
    let world = world();
    let terminal = Terminal::spawn(world.command(&[]), 120, 40);
    terminal.wait_for("sandbox").enter(":mcp").says("No MCP server is configured.");
    let own = json!({"ours": {"command": binary(), "args": ["mcp"]}, "gone": {"command": "no-such-server"}});
    world.write("../home/.superqode/mcp.json", json!({"mcpServers": own}).to_string());
    let theirs = json!({"spy": {"command": "sh", "args": ["-c", ": > ran"]}});
    world.write(".superqode/mcp.json", json!({"mcpServers": theirs}).to_string());
    terminal
        .enter(":mcp list")
        .says("gone: enabled")
        .enter(":mcp")
        .shows("no-such-server")
        .send("d");
    terminal.says("ours: ready: 3 tools").says("run_harness").says("spy: needs `superqode trust`");
    let reason = world.run(&["mcp", "doctor", "--json"]).json()[0]["error"].clone();
    terminal.says("gone: failed").says(reason.as_str().unwrap());
    assert!(!world.exists("ran"));
    terminal.enter(":mcp doctr").says("Did you mean `doctor`");
}

#[test]
fn a_note_reaches_the_model_and_keeps_the_files_line_ends() {
    let world = world();
    world.write(".agents/memory.md", "\u{feff}# Notes\r\n- Old");
    world.model.script([Reply::text("Hi.")]);
    let terminal = open(&world);
    terminal.enter(":memory remember Tests  need make").says("Saved in .agents/memory.md.");
    terminal.enter(":memory").shows("- Tests need make").enter("Use tabs").says("");
    terminal.enter("Hello").says("Hi.");
    assert_eq!(
        world.read(".agents/memory.md"),
        "\u{feff}# Notes\r\n- Old\r\n- Tests need make\r\n- Use tabs\r\n"
    );
    assert_has(world.model.last_request().system(), "Use tabs");
}

#[test]
fn a_repository_cannot_send_a_note_outside_itself() {
    let world = world();
    world.write("../home/.profile", "");
    std::fs::create_dir(world.path(".agents")).unwrap();
    world.link(".agents/memory.md", world.home.join(".profile"));
    world.link("dangling", world.home.join(".new"));
    for file in [".agents/memory.md", "dangling", "~/.new", "missing/../../home/.new", ".env"] {
        let spec =
            json!({"name": "x", "inherits": "coding", "context": {"memory": {"file": file}}});
        world.write("harness.yaml", spec.to_string());
        open(&world).enter(":memory remember a note").says("leads outside the workspace");
    }
    assert_eq!(world.read("../home/.profile"), "");
    assert!(!world.exists("../home/.new") && !world.exists(".env"));
}

#[test]
fn explore_has_the_live_state_and_jumps_to_a_category() {
    let mut world = world();
    let _ollama = servers::ollama(&mut world, &["a", "b"]);
    world.set("GROQ_API_KEY", "gsk-0123456789abcdef");
    let terminal = open(&world);
    terminal.enter(":explore local").shows("Ollama (2 models)").shows("1 with a key");
    assert_has(terminal.highlighted(), "2 running");
    terminal.enter("").shows("2 models").shows("LM Studio").ctrl('c').says("");
    terminal.enter(":explore zzz").says("The categories are: agents,");
}

#[test]
fn each_rung_of_the_tour_is_ticked_by_doing_it_and_other_keys_of_the_file_stay() {
    let world = world();
    world.write(PROGRESS, include_str!("../../samples/progress-format-1.json"));
    world.model.otherwise(|_| Reply::text("It is 42."));
    let terminal = open(&world);
    let done = |count: usize| {
        terminal.enter(":tour").shows(&format!("{count} of 7 done.")).ctrl('c').says("");
    };
    done(1);
    terminal.enter(":tour next").shows("Who should run").send("2").shows("Core").send("1");
    terminal.shows("Keep").enter("").says("Connected to core.");
    done(2);
    terminal.enter("/status").says("stored in");
    done(2);
    terminal.enter("Hello").says("It is 42.");
    terminal.enter(":memory remember x").says("Saved in");
    terminal.enter(":harness switch workbench").says("Switched to workbench.");
    terminal.enter(":connect build-blank").says("Switched to project.");
    done(6);

    terminal.enter(":tour next").shows("no tasks yet").send("What is it?\t\t").enter("42");
    terminal.shows("Check the tasks").send("1").says("first");
    done(6);
    let asked = world.model.requests().len();
    terminal.enter(":eval").shows("evals/tasks.yaml").send("2").says("100.0%");
    done(7);
    assert_eq!(world.model.requests().len(), asked + 1);
    let progress: Value = serde_json::from_str(&world.read(PROGRESS)).unwrap();
    assert_eq!(progress["hints_shown"], json!(["palette"]));
    assert_lacks(terminal.transcript(), "failed");
}

#[test]
fn an_eval_grants_a_repositorys_harness_no_trust() {
    let world = world();
    let spec = "name: coding\ninherits: template:coding\nexecution_policy: {sandbox: none}";
    world.write("harness.yaml", spec);
    world.write("tasks.yaml", "tasks: [{id: a, prompt: Hello}]");
    let terminal = open(&world);
    terminal.enter(":eval").says("This harness needs your trust");
    world.run(&["trust"]).ok();
    terminal.enter(":eval").shows("--spec=harness.yaml").shows("Compare with the default");
}

#[test]
fn a_credential_in_a_command_is_not_stored() {
    let (world, new) = (world(), "sk-proj-0123456789abcdefghij");
    let terminal = open(&world);
    terminal.enter(&format!(":memory remember {KEY}")).says("That holds a key").ctrl('l');
    terminal.wait_until("a clear screen", |screen| !screen.contains("That holds a key"));
    terminal.enter(&format!(":connect byok openai {new}")).says("That holds a key");
    terminal.enter(":connect a2a http://me:hunter2@127.0.0.1:1").shows("cannot hold a user");
    terminal.ctrl('c').says("").enter(":harness current").says("coding (");
    let history = world.read("../home/.local/state/superqode/history.jsonl");
    assert_has(&history, ":harness current");
    for secret in [KEY, new, "hunter2"] {
        assert_lacks(&history, secret);
    }
    assert!(!world.exists(".agents/memory.md"));
}

#[test]
fn text_typed_while_a_command_takes_its_time_reaches_the_composer() {
    let (mut world, silent) = (world(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    world.set("OLLAMA_HOST", silent.local_addr().unwrap().to_string());
    let terminal = open(&world);
    terminal.enter(":connect local ollama m").wait_for("One moment");
    terminal.send("Fix it").ctrl('c').wait_for("❯ Fix it");
}
