//! Servers that fail, go silent or are not there.

use serde_json::json;

use super::closed_address;
use crate::support::Wire::{Anthropic, Chat, Gemini, Ollama};
use crate::support::{Item, KEY, Latch, Reply, Wire, World, assert_has, assert_lacks, eventually};

/// In lower case. Harbor classes a failed run by the last of these in its output.
const HARBOR_PHRASES: [&str; 6] = [
    "rate limit",
    "too many requests",
    "api error",
    "connection refused",
    "request timed out",
    "invalid api key",
];
const PAGE: &str =
    "<!DOCTYPE html>\n<html><head><title>Sign in to the network</title></head>\n<body>";

fn page(status: u16) -> Reply {
    Reply::raw(status, "text/html", [PAGE, &"<p>filler</p>\n".repeat(500)])
        .header("retry-after", "0")
}

/// The error of a prompt that must fail, which Harbor must class by `phrase`.
#[track_caller]
fn failure(world: &World, phrase: &str) -> String {
    let mut acp = world.session();
    let error = acp.prompt("Hi").error().1.to_owned();
    eventually("the cause is on stderr", || acp.stderr().contains(&error));
    let stderr = acp.stderr().to_lowercase();
    let last = HARBOR_PHRASES.into_iter().max_by_key(|phrase| stderr.rfind(phrase));
    assert_eq!(last.filter(|last| stderr.contains(last)), Some(phrase), "{stderr}");
    assert!(error.len() < 700, "{error}");
    error
}

/// The first attempt fails, and leaves no trace in the answer or the history.
#[track_caller]
fn recovers(wire: Wire, failing: Reply, cause: &str) {
    let world = World::on(wire);
    world.model.script([failing, wire.fixture("text"), wire.says("Ok.")]);
    let ran = world.run(&["-p", "One", "-m", wire.model()]).ok();
    assert_eq!(ran.stdout, "Both 語 read.\n");
    assert_has(&ran.stderr, cause);
    assert_has(&ran.stderr, "Retrying in");
    world.run(&["-p", "Two", "--continue", "-m", wire.model()]).ok();
    let requests = world.model.requests();
    assert_eq!(requests[0].raw, requests[1].raw);
    let said = Item::Said("Both 語 read.".into());
    assert_eq!(wire.conversation(&requests[2])[1..], [said, Item::User("Two".into())]);
}

#[test]
fn an_error_inside_a_stream_is_retried_on_every_wire() {
    for wire in Wire::ALL {
        recovers(wire, wire.fixture("error"), "Try later");
    }
}

#[test]
fn a_stream_that_breaks_off_is_retried_and_its_whole_calls_do_not_run() {
    for wire in Wire::ALL {
        let stream = wire.stream("calls");
        let start = &stream[..stream.find("b.txt").unwrap()];
        recovers(wire, wire.reply(start).cut(), "was lost");
        let whole_lines = &start[..=start.rfind('\n').unwrap()];
        recovers(wire, wire.reply(whole_lines), "ended before the reply was complete");
    }
}

#[test]
fn an_empty_reply_and_a_page_in_place_of_one_are_retried_on_every_wire() {
    for wire in Wire::ALL {
        recovers(wire, wire.says(" \n"), "the reply was empty");
        recovers(wire, page(200), "the server sent an HTML page");
    }
    recovers(Chat, Chat.reply(""), "ended before the reply was complete");
    recovers(Chat, Chat.reply("data: Bad Gateway\n\n"), "not valid JSON: Bad Gateway");
    recovers(Gemini, Gemini.reply(&Gemini.stream("text").replace("STOP", "OTHER")), "OTHER");
}

#[test]
fn a_passing_status_is_retried() {
    for status in [408, 409, 429, 500, 502, 503, 529] {
        recovers(Anthropic, Reply::error(status, "Busy"), &format!("(HTTP {status}): Busy"));
    }
    recovers(Chat, Reply::error(400, "Odd").header("x-should-retry", "true"), "Odd");
}

#[test]
fn the_wait_that_a_server_asks_for_is_kept_and_a_cancel_ends_it() {
    let limited = || Reply::json(429, json!({"error": {"message": "Slow down"}}));
    let details =
        json!([{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "100s"}]);
    for reply in [
        limited().header("retry-after", "100"),
        limited().header("retry-after-ms", "100000"),
        Reply::json(429, json!({"error": {"message": "Slow down", "details": details}})),
    ] {
        let world = World::new();
        world.model.script([reply, Reply::text("Next.")]);
        let mut acp = world.session();
        let prompt = acp.start_prompt("Hi");
        acp.wait_for_text("Retrying in 100.0 s");
        acp.cancel();
        assert_eq!(acp.finish(prompt).stop(), "cancelled");
        assert_eq!(acp.prompt("Again").text(), "Next.");
    }
}

#[test]
fn a_failure_that_stays_is_a_short_error_in_harbors_words() {
    let quota = json!({"error": {"message": "Pay up", "code": "insufficient_quota"}});
    let for_an_hour = Reply::json(429, json!({"error": "Later"})).header("retry-after", "3600");
    let moved = Reply::error(302, "").header("location", "/login?token=private");
    for (reply, requests, phrase, cause) in [
        (Reply::error(401, "Who?"), 1, "invalid api key", "superqode auth login openrouter"),
        (Reply::error(429, "Slow down"), 10, "rate limit", "Slow down"),
        (for_an_hour, 1, "rate limit", "a wait of 60 minutes"),
        (Reply::json(429, quota), 1, "api error", "no quota or credit"),
        (Reply::error(500, &"Broken. ".repeat(9000)), 5, "api error", "(HTTP 500)"),
        (Reply::error(500, "Final").header("x-should-retry", "false"), 1, "api error", "Final"),
        (Reply::error(400, "Malformed"), 1, "api error", "Malformed"),
        (page(502), 5, "api error", "an HTML page, \"Sign in to the network\"."),
        (moved, 1, "api error", "redirects to /login."),
        (Reply::text(""), 3, "api error", "the reply was empty"),
    ] {
        let world = World::on(Chat);
        world.model.otherwise(move |_| reply.clone());
        assert_has(failure(&world, phrase), cause);
        assert_eq!(world.model.requests().len(), requests, "{cause}");
    }
}

#[test]
fn a_stream_that_is_always_cut_is_never_an_answer() {
    let world = World::on(Chat);
    world.model.otherwise(|_| Reply::partial("Half an").cut());
    let ran = world.run(&["-p", "Hi", "-m", Chat.model()]);
    assert_eq!(ran.stdout, "");
    assert_has(ran.failure(), "(4 of 4)");
}

#[test]
fn a_refused_connection_says_how_to_start_the_server() {
    let (mut world, origin) = (World::on(Ollama), format!("http://{}", closed_address()));
    world.set("OLLAMA_HOST", &origin);
    let error = failure(&world, "connection refused");
    assert_has(&error, &origin);
    assert_has(&error, "ollama serve");
}

#[test]
fn a_bad_key_is_told_apart_in_each_vendors_words_and_no_part_of_it_is_shown() {
    let google =
        json!({"code": 400, "message": "API key not valid.", "status": "INVALID_ARGUMENT"});
    let world = World::on(Gemini);
    world.model.script([Reply::json(400, json!({"error": google}))]);
    assert_has(failure(&world, "invalid api key"), "GEMINI_API_KEY");
    // The key straddles the place where a long message is shortened.
    world.model.script([Reply::error(401, &format!("{} {KEY}", "x".repeat(380)))]);
    assert_lacks(failure(&world, "invalid api key"), &KEY[..12]);
}

#[test]
fn a_model_that_the_server_refuses_gets_the_nearest_name() {
    let world = World::new();
    let listing = json!({"data": [{"id": "scripted-2"}, {"id": "another"}]});
    world.model.route("GET /v1/models", Reply::json(200, listing));
    world.model.script([Reply::error(404, "The model `scripted` does not exist")]);
    assert_has(world.session().prompt("Hi").error().1, "`scripted-2`");
}

#[test]
fn silence_is_retried_once_and_has_one_limit_before_the_answer_and_another_inside_it() {
    let never = Reply::text("Late").after(&Latch::default());
    let only_comments = Chat.reply(": wait\n\n").stall();
    for (limit, replies, cause) in [
        (
            "idle_timeout",
            [Reply::partial("A").stall(), Reply::partial("B").stall()],
            "silent for 1 s",
        ),
        ("first_byte_timeout", [never, only_comments], "no answer came in 1 s"),
    ] {
        let world = World::with_spec(&format!("model_policy: {{config: {{{limit}: 1}}}}"));
        world.model.script(replies);
        assert_has(failure(&world, "request timed out"), cause);
        assert_eq!(world.model.requests().len(), 2);
    }
}

#[test]
fn keep_alives_stretch_the_limit_on_silence_but_not_for_ever() {
    let world =
        World::with_spec("model_policy: {config: {first_byte_timeout: 1, idle_timeout: 1}}");
    let pulse = ": wait\n\nevent: ping\ndata: {}\n\ndata: {\"choices\": [{\"delta\": {}}]}\n\n";
    world.model.script([Reply::partial("A").keep_alive(pulse), Reply::text("Whole.")]);
    let said = world.session().prompt("Hi").text();
    assert_has(&said, "only keep-alives came for 3 s");
    assert!(said.ends_with("Whole."));
}

#[test]
fn a_server_that_is_loading_outlasts_the_limit_on_silence_inside_a_stream() {
    let (world, loaded) =
        (World::with_spec("model_policy: {config: {idle_timeout: 1}}"), Latch::default());
    world.model.script([Reply::text("Loaded.").after(&loaded)]);
    let mut waiting = world.session();
    let prompt = waiting.start_prompt("Hi");
    world.model.wait_for_requests(1);
    // Another session's two timeouts show that the limit has passed.
    world.model.otherwise(|_| Reply::partial("A").stall());
    world.session().prompt("Hi").error();
    loaded.open();
    assert_eq!(waiting.finish(prompt).text(), "Loaded.");
}

#[test]
fn an_event_past_the_limit_is_refused_and_the_session_goes_on() {
    let world = World::new();
    let endless = std::iter::repeat_n("x".repeat(1 << 20), 33);
    world.model.script([Reply::raw(200, "text/event-stream", endless).stall(), Reply::text("Ok.")]);
    let mut acp = world.session();
    assert_has(acp.prompt("Hi").error().1, "32 MiB");
    assert_eq!(acp.prompt("Again").text(), "Ok.");
}

fn with_fallback() -> World {
    let mut world = World::on(Anthropic);
    world.unset("SUPERQODE_ACP_MODEL");
    let (primary, fallback) = (Anthropic.model(), Gemini.model());
    world.pin_spec(&format!("model_policy: {{primary: {primary}, fallbacks: [{fallback}]}}"));
    world
}

#[test]
fn a_fallback_on_another_wire_takes_over_in_the_middle_of_a_turn_and_stays() {
    let world = with_fallback();
    world.model.script([Anthropic.fixture("calls")]);
    world.model.otherwise(|request| match request.line.contains("/anthropic/") {
        true => Reply::error(529, "Overloaded"),
        false => Gemini.says("Taken over."),
    });
    let mut acp = world.session();
    let turn = acp.prompt("Read");
    assert_has(turn.text(), "is overloaded");
    assert_has(turn.text(), "Falling back to google/scripted");
    assert!(turn.text().ends_with("Taken over."));
    assert_eq!(Gemini.results(&world.model.last_request()).len(), 2);
    assert_lacks(world.model.last_request().raw, "SIGNED");
    assert_eq!(acp.prompt("Again").text(), "Taken over.");
    assert_eq!(world.model.requests().len(), 1 + 3 + 2);
}

#[test]
fn a_fallback_serves_when_the_primary_is_unreachable() {
    let mut world = with_fallback();
    world.set("ANTHROPIC_BASE_URL", format!("http://{}", closed_address()));
    world.model.script([Gemini.says("Here.")]);
    let ran = world.run(&["-p", "Hi", "--json"]).ok();
    let answered = ran.json();
    assert_eq!([&answered["content"], &answered["provider"]], ["Here.", "google"]);
    assert_has(ran.stderr, "Connection refused");
}

#[test]
fn no_fallback_hides_a_bad_key_or_replaces_a_pinned_model() {
    for (status, pin) in [(401, None), (400, None), (529, Some(Anthropic.model()))] {
        let mut world = with_fallback();
        pin.into_iter().for_each(|model| world.set("HARBOR_ACP_REQUESTED_MODEL", model));
        world.model.otherwise(move |_| Reply::error(status, "No"));
        assert_has(world.session().prompt("Hi").error().1, &format!("HTTP {status}"));
        assert!(world.model.requests().iter().all(|request| request.line.contains("/anthropic/")));
    }
}

#[test]
fn when_every_model_is_down_the_turn_fails_and_the_next_reaches_the_one_that_is_back() {
    let world = with_fallback();
    world.model.otherwise(|_| Reply::error(500, "Down"));
    let mut acp = world.session();
    assert_has(acp.prompt("Hi").error().1, "Down");
    world.model.otherwise(|request| match request.line.contains("/anthropic/") {
        true => Anthropic.says("Back."),
        false => Reply::error(500, "Down"),
    });
    assert_eq!(acp.prompt("Again").text(), "Back.");
}
