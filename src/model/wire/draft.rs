//! A reply while it streams in, whatever the wire.

use serde_json::Value;

use crate::event::{Block, ToolDef, Usage};
use crate::model::Finish;
use crate::model::repair::{self, RawCall, Sieve, ThinkTags};
use crate::spec::ToolCallFormat;

/// What a person is shown.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Delta {
    Text(String),
    Reasoning(String),
}

/// A reply whose stream has ended.
#[derive(Debug, Clone, PartialEq)]
pub struct Decoded {
    pub blocks: Vec<Block>,
    pub finish: Finish,
    pub usage: Option<Usage>,
    pub cost_usd: Option<f64>,
}

/// A block with an `echo` is closed: more text starts another.
enum Piece {
    Text {
        text: String,
        echo: Option<Value>,
    },
    Reasoning {
        text: String,
        echo: Option<Value>,
    },
    /// An index into `calls`.
    Call(usize),
}

pub struct Draft<'a> {
    tools: &'a [ToolDef],
    format: ToolCallFormat,
    pieces: Vec<Piece>,
    think_tags: ThinkTags,
    sieve: Sieve,
    /// Bytes of text and reasoning, also those that are held back.
    received: usize,
    pub calls: Vec<RawCall>,
    pub deltas: Vec<Delta>,
    pub finish: Option<Finish>,
    pub usage: Option<Usage>,
    pub cost_usd: Option<f64>,
    /// The wire's last event has come.
    pub ended: bool,
}

impl<'a> Draft<'a> {
    pub fn new(tools: &'a [ToolDef], format: ToolCallFormat) -> Self {
        Self {
            tools,
            format,
            pieces: Vec::new(),
            think_tags: ThinkTags::default(),
            sieve: if tools.is_empty() { Sieve::Off } else { Sieve::default() },
            received: 0,
            calls: Vec::new(),
            deltas: Vec::new(),
            finish: None,
            usage: None,
            cost_usd: None,
            ended: false,
        }
    }

    /// Changes when the reply gets further, and is 0 until it has begun.
    pub fn progress(&self) -> usize {
        let arguments = self.calls.last().map_or(0, |call| call.arguments.len());
        self.received + self.pieces.len() + arguments + usize::from(self.finish.is_some())
    }

    pub fn text(&mut self, more: &str) {
        self.received += more.len();
        let (thought, said) = self.think_tags.push(more);
        self.sort(&thought, &said);
    }

    fn sort(&mut self, thought: &str, said: &str) {
        self.reasoning(thought);
        let plain = self.sieve.push(said);
        self.show(&plain);
    }

    fn show(&mut self, more: &str) {
        if more.is_empty() {
            return;
        }
        match self.pieces.last_mut() {
            Some(Piece::Text { text, echo: None }) => text.push_str(more),
            _ => self.pieces.push(Piece::Text { text: more.to_owned(), echo: None }),
        }
        match self.deltas.last_mut() {
            Some(Delta::Text(text)) => text.push_str(more),
            _ => self.deltas.push(Delta::Text(more.to_owned())),
        }
    }

    pub fn reasoning(&mut self, more: &str) {
        if more.is_empty() {
            return;
        }
        self.received += more.len();
        match self.pieces.last_mut() {
            Some(Piece::Reasoning { text, echo: None }) => text.push_str(more),
            _ => self.pieces.push(Piece::Reasoning { text: more.to_owned(), echo: None }),
        }
        match self.deltas.last_mut() {
            Some(Delta::Reasoning(text)) => text.push_str(more),
            _ => self.deltas.push(Delta::Reasoning(more.to_owned())),
        }
    }

    /// Keeps the next text apart from the last.
    pub fn begin_text(&mut self) {
        self.pieces.push(Piece::Text { text: String::new(), echo: None });
    }

    pub fn close_text(&mut self, with: Value) {
        match self.pieces.last_mut() {
            Some(Piece::Text { echo: echo @ None, .. }) => *echo = Some(with),
            _ => self.pieces.push(Piece::Text { text: String::new(), echo: Some(with) }),
        }
    }

    pub fn close_reasoning(&mut self, with: Value) {
        match self.pieces.last_mut() {
            Some(Piece::Reasoning { echo: echo @ None, .. }) => *echo = Some(with),
            _ => self.pieces.push(Piece::Reasoning { text: String::new(), echo: Some(with) }),
        }
    }

    /// For wires where a message has one field of reasoning: `first` goes on the first block of
    /// it, and `rest` on the others.
    pub fn close_all_reasoning(&mut self, first: Value, rest: &Value) {
        let mut first = Some(first);
        for piece in &mut self.pieces {
            if let Piece::Reasoning { echo, .. } = piece {
                *echo = first.take().or_else(|| Some(rest.clone()));
            }
        }
        if first.is_some() {
            self.pieces.insert(0, Piece::Reasoning { text: String::new(), echo: first });
        }
    }

    /// Returns the call's index in `calls`. Once a server parses calls, text is only text.
    pub fn call(&mut self, call: RawCall) -> usize {
        let (thought, said) = self.think_tags.finish();
        self.sort(&thought, &said);
        let held = self.sieve.release();
        self.show(&held);
        self.pieces.push(Piece::Call(self.calls.len()));
        self.calls.push(call);
        self.calls.len() - 1
    }

    pub fn is_empty(&self) -> bool {
        self.pieces.is_empty()
    }

    /// Text that was held back may leave more in `deltas`.
    pub fn complete(&mut self, finish: Finish) -> Decoded {
        let (thought, said) = self.think_tags.finish();
        self.sort(&thought, &said);
        let (text, written) = self.sieve.finish(self.tools, self.format, finish);
        self.show(&text);
        for call in written {
            self.call(call);
        }
        let mut blocks = Vec::with_capacity(self.pieces.len());
        for piece in std::mem::take(&mut self.pieces) {
            match piece {
                Piece::Text { text, echo: None } if text.is_empty() => {}
                Piece::Text { text, echo: None } if blocks.is_empty() => {
                    let (thought, said) = repair::split_unopened_think(&text);
                    blocks.extend(
                        thought.map(|text| Block::Reasoning { text: text.into(), echo: None }),
                    );
                    if !said.is_empty() {
                        blocks.push(Block::Text { text: said.to_owned(), echo: None });
                    }
                }
                Piece::Text { text, echo } => blocks.push(Block::Text { text, echo }),
                Piece::Reasoning { text, echo } => blocks.push(Block::Reasoning { text, echo }),
                Piece::Call(index) => {
                    let raw = std::mem::take(&mut self.calls[index]);
                    blocks.push(Block::Call(repair::call(raw, self.tools, finish)));
                }
            }
        }
        Decoded { blocks, finish, usage: self.usage, cost_usd: self.cost_usd }
    }
}
