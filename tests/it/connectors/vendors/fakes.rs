//! What is particular to each, against its fake.

use serde_json::{Value, json};

use super::*;
use crate::support::{Wire, assert_lacks};

const OFFLINE: &str = "allow_network: false, approval_profile: sandboxed";
const METERED: &str = "billed by the token";

/// The first entry of the fake's notes that has this text.
pub fn seen(kit: &Kit, text: &str) -> Value {
    let notes = kit.world.read(kit.world.home.join(".fake-peer/seen.jsonl"));
    let line = notes.lines().find(|line| line.contains(text));
    serde_json::from_str(line.unwrap_or_else(|| panic!("{text} is not in {notes}"))).unwrap()
}

fn chat(kit: &Kit) -> Turn {
    kit.exchange(&mut kit.world.session(), "Hello there", "Hello.")
}

fn refusal(kit: &Kit) -> String {
    let cause = kit.world.session().prompt("Hello there").error().1.to_owned();
    assert!(kit.steps().is_empty());
    cause
}

#[test]
fn steering_reaches_the_turn_or_follows_it() {
    [CODEX, CLAUDE, MUSE].map(kit).into_iter().for_each(is_steered);
    for mut kit in [CODEX, MUSE].map(kit) {
        kit.world.set("FAKE_TOO_LATE", "1");
        is_steered(kit);
    }
}

#[test]
fn a_peer_that_lost_its_session_is_told_the_conversation() {
    for peer in [CODEX, CLAUDE, MUSE, AGY] {
        is_told_what_it_lost(kit(peer), ".fake-peer");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_cancel_ends_the_command_that_runs() {
    for peer in [CODEX, AGY] {
        leaves_no_command_after_a_cancel(kit(peer), Reply::bash);
    }
}

#[test]
fn the_projects_instructions_reach_a_peer_that_does_not_trust_it_and_usage_is_counted() {
    for kit in [CODEX, CLAUDE, MUSE].map(kit) {
        kit.world.write("AGENTS.md", "Prefer quinces.");
        assert_eq!(chat(&kit).result()["usage"]["totalTokens"], 110);
        assert_has(kit.heard(), "Prefer quinces.");
    }
}

#[test]
fn its_own_models_are_offered_and_a_pick_reaches_it() {
    let [codex, claude] = [CODEX, CLAUDE].map(kit);
    picks_a_model_of_its_own(&codex, "large");
    assert_eq!(seen(&codex, "thread/resume")["params"]["model"], "large");
    picks_a_model_of_its_own(&claude, "large");
    assert_has(seen(&claude, "--resume"), "--model=large");
}

#[test]
fn a_command_is_judged_as_ours_would_be() {
    for peer in [CODEX, CLAUDE, MUSE] {
        let kit = kit(peer);
        kit.world.write(".env", "SECRET=damson");
        let turn = play(&kit, Permission::Reject, ["echo fine", "cat .env"].map(Reply::bash));
        assert_eq!(
            (turn.asks().len(), statuses(&turn)),
            (1, vec!["completed".into(), "failed".into()])
        );
        assert_lacks(kit.heard(), "damson");
        assert_has(&turn.tools()[1], "rejected");
    }
}

#[test]
fn a_written_restriction_turns_on_the_peers_own_switch() {
    let policy = "execution_policy: {allow_shell: false, allow_write: false}";
    let [codex, claude, muse] = [CODEX, CLAUDE, MUSE].map(|it| kit_with(it, json!({}), policy));
    for kit in [&codex, &claude, &muse] {
        chat(kit);
    }
    let thread = &seen(&codex, "thread/start")["params"];
    assert_eq!(thread["sandbox"], "read-only");
    assert_eq!(thread["config"]["features.shell_tool"], false);
    assert_has(seen(&claude, "argv"), "\"--tools=Read,Task,WebFetch,WebSearch\"");
    assert_eq!(seen(&muse, "argv")["argv"], json!(["serve", "--disable-write", "--disable-shell"]));
    assert_has(refusal(&kit_with(AGY, json!({}), policy)), "allow_shell");
}

#[test]
fn codex_stays_offline_by_never_being_let_out_of_its_sandbox() {
    let under =
        |policy: &str| kit_with(CODEX, json!({}), &format!("execution_policy: {{{policy}}}"));
    assert_has(refusal(&under("allow_network: false")), "acts without asking");
    let kit = under(OFFLINE);
    let turn = play(&kit, Permission::AllowOnce, [Reply::bash("touch out")]);
    assert!(turn.asks().is_empty() && !kit.world.exists("out"));
    assert_has(turn.shown(), "keeps Codex in its sandbox");
    let thread = &seen(&kit, "thread/start")["params"];
    assert_eq!(
        (&thread["approvalPolicy"], &thread["sandbox"]),
        (&json!("on-request"), &json!("workspace-write"))
    );
    assert_eq!(thread["config"]["web_search"], "disabled");
}

#[test]
fn codex_is_not_relied_on_to_ask_once_its_user_has_allowed_a_command_for_good() {
    for policy in [OFFLINE, "approval_profile: careful"] {
        let kit = kit_with(CODEX, json!({}), &format!("execution_policy: {{{policy}}}"));
        let rules = kit.world.home.join(".codex/rules/default.rules");
        kit.world.write(&rules, "prefix_rule (pattern = [\"prompt\"])\r\n# decision='prompt'");
        assert_has(refusal(&kit), "cannot keep");
        kit.world.write(&rules, "prefix_rule(pattern = ['curl'], decision = 'forbidden')");
        chat(&kit);
    }
}

#[test]
fn codex_shows_a_patch_and_asks_about_where_it_moves_a_file() {
    let kit = kit(CODEX);
    let kind = json!({"type": "update", "move_path": kit.world.path("../moved")});
    let change = json!({"path": kit.world.write("a", "x"), "kind": kind, "diff": "@@ -7,2 +7,2 @@\n same\n-old\n+new\n"});
    let turn =
        play(&kit, Permission::AllowOnce, [Reply::call("patch", json!({"changes": [change]}))]);
    assert_has(turn.asks()[0], r#""oldText":"same\nold\n","newText":"same\nnew\n""#);
    assert_has(turn.asks()[1], "outside");
}

#[test]
fn codex_does_not_run_if_it_would_apply_the_repositorys_settings() {
    let mut kit = kit(CODEX);
    let layer = json!({"name": {"type": "project", "dotCodexFolder": ".codex"}});
    kit.world.set("FAKE_LAYER", layer.to_string());
    assert_has(refusal(&kit), "would apply the repository's settings");
    assert_has(&seen(&kit, "argv")["argv"][2], "untrusted");
}

#[test]
fn a_subscription_never_falls_back_to_a_key() {
    let plan = || json!({"credentials": "subscription"});
    for (peer, key) in [(CODEX, "CODEX_API_KEY"), (MUSE, "META_API_KEY"), (AGY, "GEMINI_API_KEY")] {
        let mut kit = kit_with(peer, plan(), "");
        kit.world.set(key, "a-key-that-bills-by-token");
        let shown = chat(&kit).shown();
        assert_has(&shown, &format!("without these variables: {key}"));
        assert_lacks(shown, METERED);
        assert_lacks(seen(&kit, "argv"), "a-key-that-bills-by-token");
    }
    let mut codex = kit_with(CODEX, plan(), "");
    codex.world.set("FAKE_ACCOUNT", "apiKey");
    assert_has(refusal(&codex), "not signed in with a ChatGPT plan");
    assert_has(refusal(&kit_with(CLAUDE, plan(), "")), "cannot use a Claude plan");
}

#[test]
fn a_metered_route_says_so_and_one_that_cannot_pay_says_what_to_do() {
    for (peer, name, value) in [
        (CODEX, "FAKE_ACCOUNT", "apiKey"),
        (MUSE, "META_API_KEY", KEY),
        (CLAUDE, "ANTHROPIC_API_KEY", KEY),
    ] {
        let mut kit = kit(peer);
        kit.world.set(name, value);
        assert_has(chat(&kit).shown(), METERED);
    }
    let [mut codex, mut claude] = [CODEX, CLAUDE].map(kit);
    codex.world.set("FAKE_ACCOUNT", "");
    assert_has(refusal(&codex), "codex login");
    claude.world.unset("ANTHROPIC_API_KEY");
    assert_has(refusal(&claude), "never uses a Claude plan");
    claude.world.run_with_input(&["auth", "login", "anthropic"], KEY).ok();
    chat(&claude);
}

#[test]
fn a_model_is_lent_only_to_a_peer_that_speaks_its_wire() {
    let lent = |peer| kit_with(peer, json!({"credentials": "model"}), "");
    assert_has(refusal(&lent(CODEX)), "only the Responses wire");
    assert_has(refusal(&lent(CLAUDE)), "only the Anthropic wire");
    assert_has(refusal(&lent(MUSE)), "only on its vendor's models");
    let mut codex = lent(CODEX);
    codex.world.set("OPENAI_API_KEY", KEY);
    codex.world.set("SUPERQODE_ACP_MODEL", Wire::Responses.model());
    codex.world.set("OPENAI_BASE_URL", codex.world.model.origin.clone());
    chat(&codex);
    assert_has(seen(&codex, "thread/start"), &format!("Bearer {KEY}"));
    assert_lacks(seen(&codex, "argv"), KEY);
}

#[test]
fn claude_runs_the_path_that_was_judged_and_commands_without_its_key() {
    let kit = kit(CLAUDE);
    let read = Reply::call("Read", json!({"file_path": " ~/notes"}));
    let turn = play(&kit, Permission::AllowOnce, [read, Reply::bash("env > seen")]);
    assert_eq!(turn.asks().len(), 2);
    let allowed = &seen(&kit, "updatedInput")["response"]["response"]["updatedInput"];
    assert_eq!(allowed["file_path"], json!(kit.world.home.join("notes")));
    assert_has(kit.world.read("seen"), "HOME=");
    assert_lacks(kit.world.read("seen"), KEY);
}

#[test]
fn antigravity_does_not_start_beside_hooks_that_are_not_trusted() {
    let kit = kit(AGY);
    let run = |hooks: &str| {
        kit.world.write(".agents/hooks.json", hooks);
        kit.script([Reply::text("Hello.")]);
        kit.world.run(&["-p", "Hello there"])
    };
    assert_has(run("{}").failure(), "hooks.json");
    assert!(!kit.world.home.join(".fake-peer").exists() && kit.steps().is_empty());
    kit.world.run(&["trust", "--yes"]).ok();
    run("{}").ok();
    assert_has(run("{\"changed\": {}}").failure(), "hooks.json");
}

#[test]
fn antigravity_gets_no_prompt_that_it_would_cut_and_none_on_its_command_line() {
    let kit = kit(AGY);
    assert_has(kit.world.run_with_input(&["-p"], &"x".repeat(200_000)).failure(), "190000 bytes");
    chat(&kit);
    assert_lacks(seen(&kit, "argv"), "Hello there");
}

#[test]
fn claude_starts_an_mcp_server_in_its_own_folder() {
    let servers = json!({
        "ours": {"command": "sh", "args": ["-c", "pwd -P"], "cwd": "~"},
        "old": {"url": "http://127.0.0.1:9/", "transport": "sse"},
        "gone": {"command": "no-such-program"},
    });
    let kit = kit_with(CLAUDE, json!({"mcp_servers": servers}), "");
    assert_has(chat(&kit).shown(), "does not get the MCP server `gone`");
    let given = &seen(&kit, "mcp_set_servers")["request"]["servers"];
    assert_eq!(given["old"]["type"], "sse");
    let mut server = kit.world.program(given["ours"]["command"].as_str().unwrap());
    server.args(given["ours"]["args"].as_array().unwrap().iter().map(|it| it.as_str().unwrap()));
    assert_eq!(World::finish(server, "").ok().stdout.trim(), kit.world.home.to_str().unwrap());
}
