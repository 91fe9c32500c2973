//! What a task has said and made. Snapshots repeat what a stream has shown, and agents repeat
//! their answer in the last status, so this shows each thing once.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use serde_json::Value;

use crate::event::Artifact;
use crate::event::text::{RESULT_BYTES, one_line};
use crate::harness::external::loose::Loose;
use crate::harness::external::remote::Update;

#[derive(Default)]
pub struct Output {
    /// The text of each artifact so far, and its name.
    artifacts: HashMap<String, (String, String)>,
    /// Hashes of the messages, and of the parts that are not text.
    seen: HashSet<u64>,
    hasher: RandomState,
    /// The whole answer so far, and the artifact that its end came from.
    said: String,
    speaker: Option<String>,
    /// What the agent said while it worked.
    progress: String,
}

pub fn text_of(message: &Value) -> String {
    let texts = message["parts"].items().iter().filter_map(|part| part["text"].filled());
    texts.collect()
}

impl Output {
    /// Takes what a task made in earlier turns as shown.
    pub fn skip(&mut self, task: &Value) {
        for artifact in task["artifacts"].items() {
            self.artifact(artifact, false, &mut Vec::new());
        }
        for message in task["history"].items().iter().chain([&task["status"]["message"]]) {
            self.is_new(message);
        }
        (self.said, self.speaker) = Default::default();
    }

    pub fn artifact(&mut self, artifact: &Value, appends: bool, updates: &mut Vec<Update>) {
        let (id, text) = (artifact["artifactId"].text(), text_of(artifact));
        let (shown, name) = self.artifacts.entry(id.into()).or_default();
        if let Some(given) = artifact["name"].filled() {
            *name = given.into();
        }
        let more = if appends { Some(text.as_str()) } else { text.strip_prefix(shown.as_str()) };
        let continues = more.is_some() && self.speaker.as_deref() == Some(id);
        if more.is_none() {
            shown.clear();
        }
        let (more, name) = (more.unwrap_or(&text), name.clone());
        shown.push_str(more);
        if !more.is_empty() {
            self.say(more, continues, updates);
            self.speaker = Some(id.into());
        }
        self.files(artifact, &name, updates);
    }

    pub fn message(&mut self, message: &Value, updates: &mut Vec<Update>) {
        let text = text_of(message);
        if !text.trim().is_empty() && !self.said.trim_end().ends_with(text.trim()) {
            self.say(&text, false, updates);
            self.speaker = None;
        }
        self.files(message, "", updates);
    }

    /// Words in a working task's status may be a note or the answer, which only the end shows.
    pub fn progress(&mut self, message: &Value, updates: &mut Vec<Update>) {
        let text = text_of(message);
        if self.is_new(message) && !text.is_empty() {
            self.progress.push_str(&text);
            updates.push(Update::Thinking(text));
        }
        self.files(message, "", updates);
    }

    /// `about` has the last status, and a task also has its history.
    pub fn conclude(&mut self, about: &Value, updates: &mut Vec<Update>) {
        self.message(&about["status"]["message"], updates);
        if !self.said.is_empty() {
            return;
        }
        let is_agents = |it: &&Value| it["role"].text().to_lowercase().ends_with("agent");
        let history = about["history"].items();
        let since_ours = history.iter().rev().take_while(is_agents).count();
        let told: String = history[history.len() - since_ours..].iter().map(text_of).collect();
        let answer = if told.is_empty() { std::mem::take(&mut self.progress) } else { told };
        if !answer.is_empty() {
            self.say(&answer, false, updates);
        }
    }

    fn say(&mut self, text: &str, continues: bool, updates: &mut Vec<Update>) {
        let gap = if continues || self.said.is_empty() { "" } else { "\n\n" };
        self.said.extend([gap, text]);
        updates.push(Update::Text(format!("{gap}{text}")));
    }

    fn files(&mut self, holder: &Value, name: &str, updates: &mut Vec<Update>) {
        for part in holder["parts"].items().iter().filter(|part| !part["text"].is_string()) {
            if self.seen.insert(self.hasher.hash_one((holder["artifactId"].text(), part))) {
                updates.push(artifact(part, name));
            }
        }
    }

    fn is_new(&mut self, message: &Value) -> bool {
        self.seen.insert(self.hasher.hash_one(message))
    }
}

/// Version 0.3 keeps a file's fields under `file`, by other names.
fn artifact(part: &Value, name: &str) -> Update {
    let field = |new: &str, old: &str| part[new].filled().or_else(|| part["file"][old].filled());
    let name = field("filename", "name").or(Some(name).filter(|name| !name.is_empty()));
    let mut artifact = Artifact {
        name: one_line(name.unwrap_or("artifact"), 200),
        mime_type: field("mediaType", "mimeType").map(|it| one_line(it, 100)),
        uri: field("url", "uri").map(Into::into),
        ..Artifact::default()
    };
    if let Some(encoded) = field("raw", "bytes") {
        let encoded = encoded.replace(['\r', '\n', '='], "");
        match STANDARD_NO_PAD.decode(&encoded).or_else(|_| URL_SAFE_NO_PAD.decode(&encoded)) {
            Ok(bytes) => artifact.bytes = Some(bytes),
            Err(_) => return Update::Warning(format!("The file {} is not base64.", artifact.name)),
        }
    } else if let Some(data) = part.get("data") {
        artifact.mime_type.get_or_insert_with(|| "application/json".into());
        match data.to_string() {
            long if long.len() > RESULT_BYTES => artifact.bytes = Some(long.into_bytes()),
            short => artifact.text = Some(short),
        }
    }
    Update::Artifact(artifact)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    proptest! {
        #![proptest_config(crate::property::config())]

        #[test]
        fn text_is_shown_once_however_pieces_and_snapshots_mix(
            steps in prop::collection::vec((".{0,4}", 0..3u8), 1..12),
        ) {
            let (mut output, mut updates, mut whole) = (Output::default(), vec![], String::new());
            let of = |text: &str| json!({"artifactId": "a", "parts": [{"text": text}]});
            for (piece, how) in &steps {
                whole.push_str(piece);
                if *how > 0 {
                    output.artifact(&of(piece), true, &mut updates);
                }
                if *how < 2 {
                    output.artifact(&of(&whole), false, &mut updates);
                }
            }
            output.conclude(&json!({"status": {"message": of(&whole)}}), &mut updates);
            let text = |it| if let Update::Text(text) = it { text } else { "?".into() };
            prop_assert_eq!(updates.into_iter().map(text).collect::<String>(), whole);
        }
    }
}
