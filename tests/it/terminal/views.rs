//! The pure view: snapshots at three sizes, and what holds for any input.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use proptest::prelude::*;
use ratatui::text::Line;
use serde_json::{Value, json};
use superqode::event::{Answer, Picker, Setting, Stop};
use superqode::session::Confined;
use superqode::spec::Profile;
use superqode::tui::{App, Effect, Input, Theme};

use crate::support::assert_has;

const SIZES: [(usize, usize); 3] = [(80, 24), (160, 50), (40, 24)];
const ANSWER: &str = "## Why it failed\n\nThe parser drops the **last** line when a file has no \
    final `\\n`; see [the notes](https://example.com/n).\n\n1. Read it all\n   - also 日本語\n\
    2. Split\n\n> Quoted advice\n\n```rust\nfn lines(text: &str) -> usize {\n\ttext.lines().count()\n}\n\
    ```\n\n| Case | Before | Lines |\n|---|---|--:|\n| empty | fine | 0 |\n\
    | no final newline | lost the last line of the file | 12 |\n\n---\nAnd it goes on";

struct Scene {
    app: App,
    now: f64,
    scrollback: Vec<Line<'static>>,
}

impl Scene {
    fn new(size: (usize, usize)) -> Self {
        let app = App::new(Theme::coloured(), size, "~/project".into());
        let mut scene = Self { app, now: 0.0, scrollback: Vec::new() };
        let values = [(Setting::Harness, "coding"), (Setting::Model, "ollama/qwen3:8b")];
        let picker =
            |(setting, value): (_, &str)| Picker { setting, current: value.into(), picks: vec![] };
        scene.give(Input::Pickers(values.map(picker).into()));
        scene.give(Input::Mode(Profile::Balanced));
        scene.give(Input::Confined(Confined::Yes));
        scene.give(Input::Branch(Some("main".into())));
        scene.give(Input::Opened);
        // The greeting has the version in it.
        scene.scrollback.clear();
        scene
    }

    fn working(size: (usize, usize)) -> Self {
        let mut scene = Self::new(size);
        scene.keys("Fix the parser\r");
        scene.give(Input::Waiting(0));
        scene.event("run.started", json!({"harness": "", "runtime": "", "prompt_preview": ""}));
        let content = json!([{"type": "text", "text": "Fix the parser"}]);
        scene.event("message.created", json!({"role": "user", "content": content}));
        scene.event("context.measured", json!({"used": 4100, "window": 32768, "cost_usd": 0.0123}));
        scene
    }

    fn give(&mut self, input: Input) -> Vec<Effect> {
        let effects = self.app.update(input, self.now);
        self.scrollback.extend(self.app.take_finished());
        effects
    }

    fn keys(&mut self, keys: &str) -> Vec<Effect> {
        let key = |c| match c {
            '\r' => KeyCode::Enter.into(),
            '↑' => KeyCode::Up.into(),
            '↓' => KeyCode::Down.into(),
            '\t' => KeyCode::Tab.into(),
            '\x1b' => KeyCode::Esc.into(),
            '\x01'..='\x1a' => {
                KeyEvent::new(KeyCode::Char((c as u8 + 96).into()), KeyModifiers::CONTROL)
            }
            _ => KeyCode::Char(c).into(),
        };
        keys.chars().flat_map(|c| self.give(Input::Key(key(c)))).collect()
    }

    fn event(&mut self, kind: &str, data: Value) {
        let envelope = json!({
            "type": kind, "data": data, "timestamp": self.now, "session_id": "s", "sequence": 0,
            "harness_id": "",
        });
        self.give(Input::Event(serde_json::from_value(envelope).unwrap()));
    }

    fn start(&mut self, kind: &str, title: &str) {
        let call = json!({"call_id": title, "tool_name": "", "arguments": {}, "title": title, "kind": kind});
        self.event("tool.requested", call);
        self.event("tool.started", json!({"call_id": title}));
    }

    fn call(&mut self, kind: &str, title: &str, mut outcome: Value) {
        self.start(kind, title);
        (outcome["call_id"], outcome["tool_name"]) = (title.into(), "".into());
        self.event("tool.completed", outcome);
    }

    fn ask(&mut self, kind: &str, key: &str, shown: Value) {
        let label = json!({"title": "Edit src/parse.rs", "kind": kind});
        let reason = "It needs your yes.";
        let ask = json!({"call_id": "c", "label": label, "reason": reason, "always": "the like", key: shown});
        self.give(Input::Asked(serde_json::from_value(ask).unwrap()));
    }

    fn shown(&self) -> String {
        let inline = || [self.scrollback.clone(), self.app.view(self.now).rows].concat();
        let rows = self.app.overlay().unwrap_or_else(inline);
        rows.iter().map(|row| row.to_string().trim_end().to_owned() + "\n").collect()
    }
}

fn diff() -> Value {
    let old = "fn parse(text: &str) {\n    let lines = text.split_terminator(\"\\n\").collect::<Vec<_>>();\n}\n";
    let new = "fn parse(text: &str) {\n    // Any ending\n    let lines = text.lines();\n}\n";
    json!({"path": "src/parse.rs", "old_text": old, "new_text": new, "lines_above": 7})
}

fn snapshot(name: &str, start: fn((usize, usize)) -> Scene, play: impl Fn(&mut Scene)) {
    let at = |size: (usize, usize)| {
        let mut scene = start(size);
        play(&mut scene);
        format!("==== {} by {}\n{}", size.0, size.1, scene.shown())
    };
    let shown = SIZES.map(at).concat();
    insta::assert_snapshot!(name, shown);
}

#[test]
fn an_answer_streams_as_markdown() {
    snapshot("answer", Scene::working, |scene| {
        scene.event(
            "model.thinking",
            json!({"text": "The test has no final newline.\nSo look there."}),
        );
        scene.now = 3.0;
        scene.event("message.delta", json!({"text": ANSWER}));
    });
}

#[test]
fn tools_the_plan_and_waiting_messages_show_during_a_turn() {
    snapshot("tools", Scene::working, |scene| {
        let step = |content, status| json!({"content": content, "status": status});
        let steps =
            [step("Find it", "completed"), step("Fix it", "in_progress"), step("Test", "pending")];
        scene.event("plan.updated", json!({"entries": steps}));
        scene.call("read", "Read src/parse.rs", json!({"success": true, "output": "unseen"}));
        scene.call("read", "Read gone.rs", json!({"success": false, "output": "No such file."}));
        scene.call(
            "edit",
            "Edit src/parse.rs",
            json!({"success": true, "output": "", "diff": diff()}),
        );
        let output: String = (1..=20).map(|n| format!("test {n} ok\n")).collect();
        scene.call("execute", "cargo test", json!({"success": true, "output": output}));
        scene.start("execute", "cargo build");
        scene.event("tool.output", json!({"call_id": "cargo build", "text": "Fetched\n10%\r90%"}));
        scene.keys("Use tabs\rThen commit\x11Half a thought");
        scene.now = 12.0;
    });
}

#[test]
fn dialogs_show_the_whole_change_or_command() {
    snapshot("edit", Scene::working, |scene| {
        scene.ask("edit", "diff", diff());
        scene.now = 1.0;
    });
    snapshot("command", Scene::working, |scene| {
        scene.ask(
            "execute",
            "detail",
            json!("cargo test --workspace --all-features &&\r\n\trm -r build"),
        );
        scene.now = 1.0;
        scene.keys("↑Use make clean");
        scene.now = 2.0;
    });
}

#[test]
fn the_composer_offers_commands_and_keys() {
    snapshot("commands", Scene::new, |scene| drop(scene.keys(":qu↓")));
    snapshot("keys", Scene::new, |scene| drop(scene.keys("?")));
}

#[test]
fn the_pager_fills_the_screen() {
    snapshot("pager", Scene::new, |scene| {
        scene.give(Input::Changes(vec![serde_json::from_value(diff()).unwrap()]));
    });
}

#[test]
fn keys_that_were_on_their_way_do_not_answer_a_dialog() {
    let answers = |effects: Vec<Effect>| effects.iter().any(|it| matches!(it, Effect::Answer(..)));
    let mut scene = Scene::working((80, 24));
    scene.ask("execute", "detail", json!("rm -r build"));
    for keys in ["\r", "\r", "\r", "↓\r", "2\r", "y\r", "\r"] {
        scene.now += 0.3;
        assert!(!answers(scene.keys(keys)), "{keys:?}");
    }
    scene.now += 1.0;
    assert_eq!(scene.keys("\r"), [Effect::Answer("c".into(), Answer::AllowOnce)]);
}

#[test]
fn nothing_moves_while_it_waits_for_the_person() {
    let mut scene = Scene::working((80, 24));
    assert!(scene.app.is_moving(5.0));
    scene.ask("execute", "detail", json!("true"));
    assert!(scene.app.is_moving(0.1) && !scene.app.is_moving(5.0));
    scene.event("run.cancelled", json!({}));
    scene.give(Input::Ended(Ok(Stop::Cancelled)));
    assert!(!scene.app.is_moving(0.1));
}

#[test]
fn a_dialog_hides_no_character_no_line_end_and_no_file() {
    let shown = |kind, key, value| {
        let mut scene = Scene::working((80, 24));
        scene.ask(kind, key, value);
        scene.shown()
    };
    let command = shown("execute", "detail", json!("echo 👩‍💻 e\u{301}\u{a0}\u{200b}# ; rm a\nrm b"));
    assert_has(command, "  $ echo 👩‍💻 e\u{301}<U+00A0><U+200B># ; rm a\n  > rm b\n");
    let edit = shown("edit", "diff", json!({"path": "/p/run.sh", "new_text": "語\u{e0041}\n"}));
    assert_has(edit, "+1 -0\n  /p/run.sh\n  1 + 語<U+E0041>\n");
}

#[test]
fn digits_that_begin_a_message_stay_in_it_and_answer_nothing() {
    for text in ["1. Use make", "2nd try", "3 things", "12 is wrong", "30"] {
        let mut scene = Scene::working((80, 24));
        scene.ask("execute", "detail", json!("true"));
        scene.now = 1.0;
        let send = Effect::Send { text: text.into(), mentions: vec![], is_shell: false };
        assert_eq!(scene.keys(&format!("{text}\r")), [Effect::Remember(text.into()), send]);
    }
}

#[test]
fn messages_that_return_behind_a_command_are_not_run_as_part_of_it() {
    for command in ["!make", ":new now", "/undo now"] {
        let mut scene = Scene::working((80, 24));
        let effects = scene.keys(&format!("{command}\x11Why `rm a`\x11\x1b?\r"));
        let text = format!(" {}\nWhy `rm a`?", command.replace('/', ":"));
        assert_eq!(effects.last(), Some(&Effect::Send { text, mentions: vec![], is_shell: false }));
    }
}

#[test]
fn a_draft_that_an_earlier_message_replaced_is_in_the_history() {
    for keys in ["Half a thought↑\r↑↑", "Half a thought\x12Fix\r↑"] {
        let mut scene = Scene::working((80, 24));
        let (keys, last) = keys.split_once('\r').unwrap();
        scene.keys(&format!("{keys}\r"));
        scene.give(Input::Waiting(0));
        scene.keys(last);
        assert_has(scene.shown(), "❯ Half a thought");
    }
}

#[test]
fn a_fence_may_open_a_list_item_and_unquoted_code_keeps_its_marks() {
    let mut scene = Scene::working((80, 24));
    let text = "1. ```sh\n   ls *a*\n   ```\nSee __init__.py, a*b*c and **this**.\n";
    scene.event("message.delta", json!({"text": text}));
    assert_has(scene.shown(), "  1.\n    ls *a*\n\n  See __init__.py, a*b*c and this.\n");
}

#[test]
fn a_fence_in_a_quote_holds_code_until_it_or_the_quote_ends() {
    let mut scene = Scene::working((80, 24));
    let text = "> Run:\n> ```sh\n> # ls *a*\n>\n>   > out\n> ```\n> *So*.\n>> ~~~\n>> - a\n*Out*.\n\
        > ```\n> # half";
    scene.event("message.delta", json!({"text": text}));
    let quote = "  │ Run:\n  │   # ls *a*\n  │\n  │     > out\n  │ So.\n  │ │   - a\n";
    assert_has(scene.shown(), &format!("{quote}  Out.\n  │   # half\n"));
}

#[test]
fn only_the_last_answer_is_copied_even_if_it_began_with_blank_lines() {
    let mut scene = Scene::working((80, 24));
    for deltas in [["One", "."], ["\n\n", "Two."], ["\n", " "]] {
        deltas.iter().for_each(|text| scene.event("message.delta", json!({"text": text})));
        scene.event("run.cancelled", json!({}));
    }
    assert_eq!(scene.keys(":copy\r").last(), Some(&Effect::Copy("Two.".into())));
}

const MARKDOWN: &str = "(```|~~~|\\|-\\||&#27;|[-|*#>`\\[\\]()1. \n\r\t\x1ba語]|👩‍💻){0,60}";

proptest! {
    #![proptest_config(crate::property::config())]

    #[test]
    fn any_chunking_of_an_answer_prints_alike(text in MARKDOWN, size in 1..9_usize) {
        let printed = |size: usize| {
            let mut scene = Scene::working((30, 10));
            for chunk in text.chars().collect::<Vec<_>>().chunks(size) {
                scene.event("message.delta", json!({"text": String::from_iter(chunk)}));
                scene.shown();
            }
            scene.event("run.cancelled", json!({}));
            scene.shown()
        };
        prop_assert_eq!(printed(size), printed(1000));
        prop_assert!(!printed(size).contains(|c: char| c.is_control() && c != '\n'));
    }

    #[test]
    fn any_keys_in_any_window_stay_inside_it(
        keys in "([:/@!? aq語↑↓\u{301}\u{100000}\x01-\x1b]|👩‍💻){0,40}",
        text in MARKDOWN,
        size in (1..50_usize, 1..20_usize),
        asks: bool,
    ) {
        let mut scene = Scene::working(size);
        scene.event("message.delta", json!({"text": text}));
        scene.give(Input::Paste(text.clone()));
        if asks {
            scene.ask("edit", "diff", json!({"path": "a", "old_text": keys, "new_text": text}));
        }
        for key in keys.chars() {
            scene.now += 0.5;
            scene.keys(&key.to_string());
            let rows = scene.app.view(scene.now).rows;
            prop_assert!(rows.len() <= size.1 && rows.iter().all(|row| row.width() <= size.0));
        }
    }
}
