//! What each wire sends and understands when nothing goes wrong.

use serde_json::{Value, json};

use super::{PNG, prompt_with_image, write_image};
use crate::support::Wire::{Anthropic, Chat, Gemini, Ollama, Responses};
use crate::support::{Ending, Item, KEY, Reply, Request, Wire, World, assert_has, assert_lacks};

const MARK: &str = r#","cache_control":{"type":"ephemeral"}"#;

fn play_reads(world: &World, wire: Wire) {
    world.model.script([wire.fixture("calls"), wire.fixture("text")]);
}

/// What a prompt and `play_reads` leave in the history, with each result cut to the file's word.
fn reads(prompt: &str) -> Vec<Item> {
    let read = |path| Item::Call("read_file".into(), json!({"path": path}));
    vec![
        Item::User(prompt.into()),
        Item::Said("Reading 語.".into()),
        read("a.txt"),
        read("b.txt"),
        Item::Result("alpha".into()),
        Item::Result("beta".into()),
        Item::Said("Both 語 read.".into()),
    ]
}

fn brief(wire: Wire, request: &Request) -> Vec<Item> {
    let shorten = |item| match item {
        Item::Result(text) => Item::Result(text.matches(char::is_alphabetic).collect()),
        other => other,
    };
    wire.conversation(request).into_iter().map(shorten).collect()
}

/// What each wire needs back from its `calls` stream, and no other model may see.
fn signed(wire: Wire) -> &'static [&'static str] {
    match wire {
        Chat => &[r#""reasoning_content":"Look first.""#],
        Responses => &[r#""encrypted_content":"SIGNED-RESPONSES""#, r#""id":"fc_a""#, "commentary"],
        Anthropic => &[concat!(
            r#"[{"type":"thinking","thinking":"Look first.","signature":"SIGNED-ANTHROPIC"},"#,
            r#"{"type":"thinking","thinking":"","signature":"SIGNED-BLANK"},"#,
            r#"{"type":"redacted_thinking","data":"SIGNED-REDACTED"},"#
        )],
        Gemini => &[r#""args":{"path":"a.txt"}},"thoughtSignature":"SIGNEDGEMINI""#],
        Ollama => &[r#""thinking":"Look first.","tool_calls""#],
    }
}

#[test]
fn every_wire_streams_reasoning_text_and_calls() {
    let bearer = format!("Bearer {KEY}");
    for (wire, path, header, credential) in [
        (Chat, "chat/completions", "authorization", bearer.as_str()),
        (Responses, "v1/responses", "authorization", &bearer),
        (Anthropic, "v1/messages", "x-api-key", KEY),
        (Gemini, "v1beta/models/scripted:streamGenerateContent?alt=sse", "x-goog-api-key", KEY),
        (Ollama, "api/chat", "authorization", &bearer),
    ] {
        let world = World::on(wire);
        play_reads(&world, wire);
        let turn = world.session().prompt("Read");
        assert_eq!((turn.stop(), &*turn.text()), ("end_turn", "Reading 語.Both 語 read."));
        assert_eq!(turn.chunks("agent_thought_chunk"), "Look first.");
        let request = world.model.last_request();
        assert_eq!(request.line, format!("POST /{}/{path}", wire.name()));
        assert_eq!(request.headers[header], credential);
        assert_eq!(brief(wire, &request), reads("Read")[..6]);
        assert_lacks(&request.raw, "temperature");
    }
}

#[test]
fn every_wire_reports_usage_and_cost_in_one_meaning() {
    // For each of two requests: tokens read from the cache, written to it and thought, and the price.
    for (wire, details, millionths) in [
        (Chat, [60, 0, 4], 40 * 2 + 30 + 100),
        (Responses, [60, 0, 4], 40 * 2 + 30 + 100),
        (Anthropic, [60, 10, 0], 30 * 2 + 30 + 40 + 100),
        (Gemini, [60, 0, 4], 40 * 2 + 30 + 100),
        (Ollama, [0, 0, 0], 0),
    ] {
        let world = World::on(wire);
        play_reads(&world, wire);
        let turn = world.session().prompt("Read");
        let count = |name: &str| turn.result()["usage"][name].as_u64().unwrap_or_default();
        assert_eq!(["inputTokens", "outputTokens"].map(count), [200, 20], "{wire:?}");
        let counted = ["cachedReadTokens", "cachedWriteTokens", "thoughtTokens"].map(count);
        assert_eq!(counted, details.map(|each| 2 * each), "{wire:?}");
        let cost = turn.updates("usage_update").last().unwrap()["cost"]["amount"].as_f64();
        assert_eq!((cost.unwrap() * 1e6).round(), f64::from(2 * millionths), "{wire:?}");
    }
}

#[test]
fn a_cost_is_the_servers_own_figure_or_is_unknown() {
    let world = World::new();
    let usage = r#""total_tokens":150,"cost":0.25"#;
    let billed = Chat.stream("text").replace(r#""total_tokens":110"#, usage);
    world.model.script([Chat.reply(&billed), Chat.fixture("text")]);
    let run = || world.run(&["-p", "Hi", "--json", "-m", "openai-compatible/m"]).ok().json();
    let billed = run();
    assert_eq!((&billed["cost_usd"], &billed["output_tokens"]), (&json!(0.25), &json!(50)));
    assert_eq!(run()["cost_usd"], Value::Null);
}

#[test]
fn each_request_extends_the_last_byte_for_byte_with_its_reasoning_also_after_a_load() {
    for wire in Wire::ALL {
        let world = World::on(wire);
        write_image(&world);
        play_reads(&world, wire);
        world
            .model
            .script([Reply::error(400, "No"), wire.calls("read_file", json!({"path": "dot.png"}))]);
        play_reads(&world, wire);
        world.model.script([wire.says("Loaded.")]);
        let mut first = world.session();
        first.prompt("Read").stop();
        first.prompt("Fail").error();
        first.prompt_blocks(prompt_with_image()).stop();
        first.close();
        let mut second = world.serve();
        second.initialize(json!({}));
        second.load(&first.session).result();
        assert_eq!(second.prompt("Go on").text(), "Loaded.");

        let requests = world.model.requests();
        let bodies: Vec<_> = requests.iter().map(|request| request.raw.replace(MARK, "")).collect();
        for pair in bodies.windows(2) {
            let open = pair[0].strip_suffix("]}").unwrap();
            assert!(pair[1].starts_with(open), "{wire:?}:\n{}\n{}", pair[0], pair[1]);
        }
        for part in signed(wire) {
            assert_has(&bodies[1], part);
        }
        assert_eq!(wire.results(&requests[6]).len(), 5);
    }
}

#[test]
fn a_conversation_survives_a_switch_between_any_two_wires_and_back() {
    for (from, to) in Wire::ALL.into_iter().flat_map(|from| Wire::ALL.map(|to| (from, to))) {
        if from == to {
            continue;
        }
        let world = World::on(from);
        play_reads(&world, from);
        play_reads(&world, to);
        world.model.script([from.says("Back.")]);
        let mut acp = world.session();
        for (wire, prompt) in [(from, "One"), (to, "Two"), (from, "Three")] {
            acp.set_option("model", wire.model()).result();
            assert_eq!(acp.prompt(prompt).stop(), "end_turn", "{from:?} to {to:?}");
        }
        let requests = world.model.requests();
        let all = [reads("One"), reads("Two"), vec![Item::User("Three".into())]].concat();
        assert_eq!(brief(to, &requests[3]), all[..13], "{from:?} to {to:?}");
        assert_eq!(brief(from, &requests[4]), all, "{from:?} to {to:?}");
        assert_lacks(&requests[2].raw, "SIGNED");
        assert_lacks(&requests[2].raw, "Look first.");
        signed(from).iter().for_each(|part| assert_has(&requests[4].raw, part));
        signed(to).iter().for_each(|part| assert_lacks(&requests[4].raw, part));
    }
}

#[test]
fn images_reach_every_wire_from_a_prompt_and_from_a_tool() {
    for wire in Wire::ALL {
        let world = World::on(wire);
        write_image(&world);
        let reads = [("read_file", r#"{"path":"dot.png"}"#), ("read_file", r#"{"path":"a.txt"}"#)];
        world
            .model
            .script([wire.reply(&wire.write("", &reads, Ending::Done)), wire.says("A dot.")]);
        assert_eq!(world.session().prompt_blocks(prompt_with_image()).text(), "A dot.");
        let items = wire.conversation(&world.model.last_request());
        let image = Item::Image(PNG.into());
        assert_eq!([&items[1], items.last().unwrap()], [&image, &image], "{wire:?}");
    }
}

#[test]
fn effort_and_temperature_take_each_wires_form() {
    let adaptive = json!({"type": "adaptive", "display": "summarized"});
    let gemini = "/generationConfig/thinkingConfig";
    for (model, effort, pointer, sent) in [
        (Chat.model(), "high", "/reasoning_effort", json!("high")),
        (Chat.model(), "off", "/reasoning_effort", json!("none")),
        (Responses.model(), "low", "/reasoning", json!({"effort": "low", "summary": "auto"})),
        (Responses.model(), "off", "/reasoning", json!({"effort": "none"})),
        (Anthropic.model(), "max", "/output_config/effort", json!("max")),
        (Anthropic.model(), "low", "/thinking", adaptive),
        (Anthropic.model(), "off", "/thinking", json!({"type": "disabled"})),
        ("anthropic/claude-haiku-4-5", "medium", "/thinking/budget_tokens", json!(8192)),
        (Gemini.model(), "max", gemini, json!({"includeThoughts": true, "thinkingLevel": "HIGH"})),
        (
            "google/gemini-4-neon",
            "max",
            "/generationConfig/thinkingConfig/thinkingLevel",
            json!("XHIGH"),
        ),
        (Gemini.model(), "off", gemini, json!({"thinkingBudget": 0})),
        (
            "google/gemini-2.5-pro",
            "low",
            gemini,
            json!({"includeThoughts": true, "thinkingBudget": 2048}),
        ),
        (Ollama.model(), "high", "/think", json!(true)),
        (Ollama.model(), "off", "/think", json!(false)),
        ("ollama/gpt-oss:20b", "medium", "/think", json!("medium")),
    ] {
        let mut world = World::on(Chat);
        world.pin_spec(&format!("model_policy: {{reasoning: '{effort}', temperature: 0.25}}"));
        world.run(&["-p", "Hi", "--model", model]).failure();
        let request = world.model.last_request();
        assert_eq!(request.body.pointer(pointer), Some(&sent), "{model}: {}", request.raw);
        assert_has(&request.raw, r#""temperature":0.25"#);
    }
}

#[test]
fn cache_marks_stand_on_the_system_text_and_the_ends_of_the_last_two_requests() {
    for (wire, model) in [(Anthropic, Anthropic.model()), (Chat, "openrouter/anthropic/claude")] {
        let mut world = World::on(wire);
        world.set("SUPERQODE_ACP_MODEL", model);
        play_reads(&world, wire);
        world.model.script([wire.says("Ok.")]);
        let mut acp = world.session();
        acp.prompt("One").stop();
        acp.prompt("Two").stop();
        let requests = world.model.requests();
        let marked: Vec<_> = requests[2].raw.split(MARK).collect();
        assert_eq!(marked.len(), 4, "{wire:?}");
        assert_lacks(marked[0], r#""One""#);
        assert_has(marked[1].rsplit('{').next().unwrap(), "beta");
        assert!(marked[2].ends_with(r#""Two""#));
        let before = requests[1].raw.replace(MARK, "");
        assert!(marked.concat().starts_with(before.strip_suffix("]}").unwrap()));
    }
}

#[test]
fn openai_gets_a_cache_key_and_stores_nothing_and_ollama_never_truncates() {
    let world = World::on(Responses);
    world.model.script([Responses.says("A"), Chat.says("B"), Ollama.says("C")]);
    let mut acp = world.session();
    for wire in [Responses, Chat, Ollama] {
        acp.set_option("model", wire.model()).result();
        acp.prompt("Hi").stop();
    }
    let [openai, other, ollama] = &world.model.requests()[..] else { panic!("three requests") };
    assert_eq!(openai.body["prompt_cache_key"], acp.session);
    assert_eq!(openai.body["store"], false);
    assert_lacks(&other.raw, "cache");
    assert_has(&ollama.raw, r#""truncate":false,"shift":false,"options":{"num_ctx":32768"#);
}

#[test]
fn a_cut_answer_and_a_filtered_one_have_their_stop_reasons_on_every_wire() {
    for wire in Wire::ALL {
        let world = World::on(wire);
        let mut acp = world.session();
        world.model.script([wire.reply(&wire.write("Once upon a", &[], Ending::Cut))]);
        assert_eq!(acp.prompt("A story").stop(), "max_tokens", "{wire:?}");
        if wire != Ollama {
            world.model.script([wire.reply(&wire.write("", &[], Ending::Filtered))]);
            assert_eq!(acp.prompt("Another").stop(), "refusal", "{wire:?}");
        }
    }
    let world = World::on(Responses);
    let refusal = Responses.write("No.", &[], Ending::Done).replace("output_text", "refusal");
    world.model.script([Responses.reply(&refusal)]);
    let turn = world.session().prompt("Another");
    assert_eq!((turn.stop(), turn.text().starts_with("No.")), ("refusal", true));
}
