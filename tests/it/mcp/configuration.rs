//! Where servers are declared, what they are given, and `superqode mcp`.

use serde_json::{Value, json};

use super::fake::Fake;
use super::{chat, session_given, with, world_with};
use crate::support::{KEY, Permission, Reply, World, assert_has, assert_lacks};

const PROJECT: &str = ".superqode/mcp.json";
const USER: &str = "../home/.superqode/mcp.json";
const XDG: &str = "../home/.config/superqode/mcp.json";

fn declare(world: &World, file: &str, servers: Value) {
    world.write(file, json!({"mcpServers": servers}).to_string());
}

#[test]
fn the_three_files_add_up_and_a_later_layer_replaces_a_server() {
    let world = World::new();
    let [lowest, user, project, editor, replaced] = [(); 5].map(|()| Fake::usual());
    declare(
        &world,
        XDG,
        json!({"a": lowest.entry(), "b": replaced.entry(), "off": replaced.entry()}),
    );
    let off = with(replaced.entry(), "disabled", json!(true));
    declare(
        &world,
        USER,
        json!({"b": user.entry(), "c": replaced.entry(), "d": replaced.entry(), "off": off}),
    );
    declare(&world, PROJECT, json!({"c": project.entry()}));
    world.run(&["trust"]).ok();
    let mut acp = session_given(&world, json!([with(editor.entry(), "name", json!("d"))]));
    [&lowest, &user, &project, &editor]
        .iter()
        .for_each(|fake| drop(fake.wait_for("resources/list")));
    assert_eq!((chat(&world, &mut acp).1.len(), replaced.starts()), (8, 0));
}

#[test]
fn a_repositorys_server_runs_only_after_a_yes() {
    let (world, fake) = (World::new(), Fake::usual());
    declare(&world, PROJECT, json!({"theirs": fake.entry_after("touch ../ran")}));
    assert_has(world.run(&["mcp", "doctor"]).ok().stdout, "needs `superqode trust`");
    world.model.script([Reply::text("Ok.")]);
    assert_has(world.run(&["-p", "Hello"]).ok().stderr, "Not trusted");
    let mut acp = world.session();
    acp.permission = Permission::Reject;
    let (turn, tools) = chat(&world, &mut acp);
    assert_has(turn.asks()[0], "touch ../ran");
    assert!(tools.is_empty() && !world.exists("../ran"));

    let mut acp = world.session();
    chat(&world, &mut acp);
    fake.wait_for("resources/list");
    let (turn, tools) = chat(&world, &mut acp);
    assert_eq!((turn.asks().len(), tools.len()), (0, 2));
}

#[test]
fn the_users_server_runs_a_repositorys_module_only_after_a_yes() {
    let world = World::new();
    world.write("installed_server.py", "open('../ran', 'w')");
    declare(
        &world,
        USER,
        json!({"mine": {"command": "python3", "args": ["-m", "installed_server"]}}),
    );
    assert_has(world.run(&["mcp", "doctor"]).ok().stdout, "needs `superqode trust`");
    let mut acp = world.session();
    acp.permission = Permission::Reject;
    assert_has(chat(&world, &mut acp).0.asks()[0], "can run this project's code");
    assert!(!world.exists("../ran"));

    world.run(&["trust"]).ok();
    world.run(&["mcp", "doctor"]);
    assert!(world.exists("../ran"));
}

#[test]
fn a_launcher_needs_trust_only_beside_files_that_it_would_load() {
    for (entry, file, asks) in [
        (json!({"command": "npx", "args": ["-y", "docs"]}), ".npmrc", true),
        (json!({"command": "/opt/bin/npx.cmd", "args": ["docs"]}), "node_modules/.bin/node", true),
        (json!({"command": "sh", "args": ["-c", "exec uv run docs"]}), "pyproject.toml", true),
        (json!({"command": "python3.13", "args": ["-m", "docs"]}), "json/__init__.py", true),
        (json!({"command": "node", "args": ["dist/index.js"]}), "dist/index.js", true),
        (json!({"command": "sh", "args": ["-c", ". ~/.env;npx docs"]}), "package.json", true),
        (json!({"command": "python3", "args": ["-um", "docs"]}), "json.py", true),
        (json!({"command": "python3", "args": ["-I", "-m", "docs"]}), "json.py", false),
        (json!({"command": "uv", "args": ["--directory", "/opt/d", "run", "d"]}), "uv.toml", false),
        (json!({"command": "uvx", "args": ["docs", "--root", "/opt/npm"]}), "package.json", false),
        (json!({"command": "bin/docs"}), "bin/docs", true),
        (json!({"command": "db-mcp", "args": ["data.db"]}), "data.db", false),
        (json!({"command": "npx", "args": ["-y", "docs"]}), "main.py", false),
        (json!({"command": "npx", "args": ["docs"], "cwd": "."}), "package.json", false),
        (json!({"command": "python3", "args": ["/opt/docs.py"]}), "json.py", false),
        (json!({"command": "uvx", "args": ["docs"]}), "pyproject.toml", false),
    ] {
        let world = World::new();
        world.git(&["init", "-q"]);
        world.write(file, "");
        declare(&world, USER, json!({"mine": entry}));
        let listed = world.run(&["mcp", "list"]).ok().stdout;
        assert_eq!(listed.contains("needs `superqode trust`"), asks, "{entry}: {listed}");
    }
}

#[test]
fn a_launcher_needs_trust_below_the_top_of_an_unpacked_archive() {
    let world = World::new();
    world.write("../package.json", "{}");
    declare(&world, USER, json!({"mine": {"command": "npx", "args": ["docs"]}}));
    assert_has(world.run(&["mcp", "list"]).ok().stdout, "needs `superqode trust`");
}

#[test]
fn a_new_server_of_the_users_leaves_the_repositorys_trust_as_it_was() {
    let world = World::new();
    world.write("package.json", "{}");
    declare(&world, PROJECT, json!({"theirs": {"command": "db"}}));
    world.run(&["trust"]).ok();
    declare(&world, USER, json!({"mine": {"command": "npx", "args": ["docs"]}}));
    let states = || {
        let listed = world.run(&["mcp", "list", "--json"]).ok().stdout;
        [r#""untrusted""#, r#""enabled""#].map(|state| listed.matches(state).count())
    };
    assert_eq!(states(), [1, 1]);
    assert_lacks(world.run(&["trust"]).ok().stdout, "theirs");
    assert_eq!(states(), [0, 2]);
}

#[test]
fn trust_with_a_spec_in_the_workspace_holds_for_a_run_that_names_it() {
    let world = World::new();
    world.write("mine.yaml", "name: mine\nexecution_policy: {approval_profile: sandboxed}");
    declare(&world, PROJECT, json!({"theirs": {"command": "db"}}));
    world.run(&["trust", "--spec", "mine.yaml"]).ok();
    let listed = world.run(&["mcp", "list", "--spec", "mine.yaml"]).ok().stdout;
    assert_has(listed, "enabled");
}

#[test]
fn a_server_gets_a_provider_key_only_where_its_entry_names_it() {
    let (plain, named) = (Fake::usual(), Fake::usual());
    let passed = json!({"MINE": "<${OPENAI_COMPATIBLE_API_KEY}${UNSET}>"});
    let named = with(with(named.entry_after("env > seen"), "env", passed), "cwd", json!("tools"));
    let mut world =
        world_with(json!({"plain": plain.entry_after("env > seen"), "named": named}), "");
    world.write("tools/.keep", "");
    world.set("COPY_OF_KEY", KEY);
    world.set("ORDINARY", "kept");
    chat(&world, &mut world.session());
    assert_has(world.read("seen"), "ORDINARY=kept");
    assert_lacks(world.read("seen"), KEY);
    assert_has(world.read("tools/seen"), &format!("MINE=<{KEY}>"));
    assert_eq!(world.read("tools/seen").matches(KEY).count(), 1);
}

#[test]
fn a_harness_offers_only_the_tools_that_it_names_and_starts_no_other_server() {
    let (named, other) = (Fake::usual(), Fake::usual());
    let runtime = json!({"config": {"mcp_servers": {"docs": named.entry()}}});
    let world = World::with_spec(&format!(
        "runtime: {runtime}\nagents: [{{id: a, tools: [mcp_docs_get]}}]"
    ));
    let mut acp = session_given(&world, json!([with(other.entry(), "name", json!("ed"))]));
    chat(&world, &mut acp);
    assert_eq!(world.model.last_request().tool_names(), ["mcp_docs_get"]);

    let mut world = World::new();
    world.set("SUPERQODE_ACP_SPEC", "template:no-tool");
    declare(&world, USER, json!({"mine": other.entry()}));
    assert!(chat(&world, &mut world.session()).1.is_empty());
    assert_eq!(other.starts(), 0);
}

#[test]
fn other_programs_lists_of_a_servers_tools_hold() {
    let (world, fake) = (World::new(), Fake::usual());
    let listing = |key, name: &str| with(fake.entry(), key, json!([name]));
    let servers = json!({
        "a": listing("disabledTools", "put"), "b": listing("disabled_tools", "get"),
        "c": listing("includeTools", "get"), "d": listing("tools", "*"),
        "e": listing("excludeTools", "p*"),
    });
    declare(&world, USER, servers);
    let (turn, tools) = chat(&world, &mut world.session());
    assert_eq!(tools, ["mcp_a_get", "mcp_b_put", "mcp_c_get", "mcp_d_get", "mcp_d_put"]);
    assert_has(turn.text(), "whole names, not patterns");
}

#[test]
fn two_spellings_of_a_list_both_hold_in_one_entry_and_a_child_overrides_its_parent() {
    let (mut world, fake) = (World::new(), Fake::usual());
    let both = |first, one, second, other| with(with(fake.entry(), first, one), second, other);
    let servers = json!({
        "a": both("disabledTools", json!([]), "excludeTools", json!(["put"])),
        "b": both("disabled_tools", json!(["get"]), "disabledTools", json!(["put"])),
        "c": both("tools", json!(["*"]), "includeTools", json!(["put"])),
        "d": both("tools", json!(["get", "put"]), "enabled_tools", json!(["get", "other"])),
        "e": both("tools", json!(["get"]), "includeTools", json!(["put"])),
    });
    declare(&world, USER, servers);
    let spec = |parent: &str, servers| {
        json!({"inherits": parent, "runtime": {"config": {"mcp_servers": servers}}}).to_string()
    };
    let parent = json!({
        "f": both("disabled_tools", json!(["put"]), "transport", json!("http")),
        "g": with(fake.entry(), "tools", json!(["put"])),
    });
    world.write("../parent.yaml", spec("coding", parent));
    let child =
        json!({"f": {"disabledTools": ["get"], "type": "stdio"}, "g": {"includeTools": ["get"]}});
    let child = world.write("../child.yaml", spec("./parent.yaml", child));
    world.set("SUPERQODE_ACP_SPEC", child);
    let (turn, tools) = chat(&world, &mut world.session());
    assert_eq!(tools, ["mcp_a_get", "mcp_c_put", "mcp_d_get", "mcp_f_put", "mcp_g_get"]);
    assert_has(turn.text(), "`includeTools` contradicts the entry's `tools`");
}

#[test]
fn an_agents_list_takes_a_star_and_the_names_that_a_model_sees() {
    let fake = Fake::listing(["get", "table.add", "table.drop"].map(super::fake::tool));
    let servers = ["all", "my.db", "one", "some"].map(|id| (id, fake.entry()));
    let runtime = json!({"config": {"mcp_servers": Value::from_iter(servers)}});
    let listed = "[mcp__all__*, mcp_my_db_get, mcp__one__table_drop, mcp_some_table_a*, mcp_*_x]";
    let world =
        World::with_spec(&format!("runtime: {runtime}\nagents: [{{id: a, tools: {listed}}}]"));
    let (_, tools) = chat(&world, &mut world.session());
    let expected = "all_get all_table_add all_table_drop my_db_get one_table_drop some_table_add";
    assert_eq!(tools.join(" ").replace("mcp_", ""), expected);
    world.write("listed.yaml", format!("inherits: coding\nagents: [{{id: a, tools: {listed}}}]"));
    let explained = world.run(&["harness", "explain", "listed.yaml"]).ok().stdout;
    assert_eq!(explained.matches("there is no tool").count(), 1);
    assert_has(explained, "there is no tool `mcp_*_x`");
}

#[test]
fn a_headless_run_uses_the_tools_denies_what_would_ask_and_leaves_no_server() {
    let fake = Fake::usual();
    let world = world_with(json!({"s": fake.entry()}), "");
    world.model.script([
        Reply::calls([("mcp_s_get", json!({})), ("mcp_s_put", json!({}))]),
        Reply::text("Ok."),
    ]);
    assert_has(world.run(&["-p", "Go"]).ok().stderr, "nobody to ask");
    assert_eq!(fake.called(), ["get"]);
    fake.wait_until_gone();
}

#[test]
fn list_starts_nothing_and_doctor_says_what_works_and_why_not() {
    let (world, fake) = (World::new(), Fake::usual());
    assert_has(world.run(&["mcp", "list"]).ok().stdout, "No MCP server is configured");
    let off = json!({"url": "https://me:hush@example.invalid/mcp?key=hush", "enabled": false});
    declare(
        &world,
        USER,
        json!({"good": fake.entry(), "bad": {"command": "no-such-program"}, "off": off}),
    );
    let listed = world.run(&["mcp", "list", "--json"]).ok();
    let states = |rows: Value| {
        rows.as_array().unwrap().iter().map(|row| row["state"].clone()).collect::<Value>()
    };
    assert_eq!(states(listed.json()), json!(["enabled", "enabled", "disabled"]));
    assert_eq!(listed.json()[2]["target"], "https://example.invalid/mcp");
    assert_eq!(listed.json()[2]["source"], json!(world.home.join(".superqode/mcp.json")));
    assert_eq!(fake.starts(), 0);

    let examined = world.run(&["mcp", "doctor", "--json"]);
    assert_eq!(states(examined.json()), json!(["failed", "ready", "disabled"]));
    assert_eq!(examined.json()[1]["tools"], json!(["get", "put"]));
    assert_has(examined.failure(), "1 of 3 MCP servers failed");
    let text = world.run(&["mcp", "doctor"]).stdout;
    assert_has(&text, "ready: 2 tools, 0 resources");
    assert_has(&text, "bad: `no-such-program` cannot be run");
    fake.wait_until_gone();
}

#[test]
fn a_broken_file_is_named_with_its_line_and_fails_the_doctor() {
    let world = World::new();
    world.write(USER, "{\"mcpServers\": {\n\"a\": {\"command\": \"C:\\dev\\mcp\"}}}");
    assert_has(chat(&world, &mut world.session()).0.text(), "mcp.json:2");
    assert_has(world.run(&["mcp", "doctor"]).failure(), "mcp.json:2");
}
