//! How far each external harness has followed the conversation.

use crate::event::Event;

#[derive(Default)]
pub struct Peers {
    known: Vec<Peer>,
    /// The one that has the prompt of this run.
    speaking: Option<usize>,
    /// The one that the last answer came from.
    last: Option<usize>,
}

#[derive(Default)]
pub struct Peer {
    key: String,
    name: String,
    /// Its own id for the conversation.
    pub session: Option<String>,
    /// How many of the messages it knows.
    pub seen: usize,
}

impl Peers {
    pub fn get(&self, key: &str) -> Option<&Peer> {
        self.known.iter().find(|peer| peer.key == key)
    }

    pub fn last_speaker(&self) -> Option<&str> {
        self.last.map(|at| self.known[at].name.as_str())
    }

    pub fn apply(&mut self, event: &Event) {
        match event {
            Event::RunStarted { .. } => self.speaking = None,
            Event::PeerPrompted { peer, name, fresh } => {
                let at = self.position(peer);
                self.known[at].name.clone_from(name);
                if *fresh {
                    self.known[at].seen = 0;
                }
                self.speaking = Some(at);
            }
            Event::PeerSession { peer, session } => {
                let at = self.position(peer);
                self.known[at].session = Some(session.clone());
            }
            _ => {}
        }
    }

    /// An answer or a result has made it `count` messages. Only that proves what a peer has heard.
    pub fn answered(&mut self, count: usize) {
        self.last = self.speaking;
        if let Some(at) = self.speaking {
            self.known[at].seen = count;
        }
    }

    /// A summary stands in for the first `cut` messages.
    pub fn summarised(&mut self, cut: usize) {
        let shifted = |seen: usize| seen.checked_sub(cut).map_or(0, |rest| rest + 1);
        self.known.iter_mut().for_each(|peer| peer.seen = shifted(peer.seen));
    }

    pub fn truncated(&mut self, count: usize) {
        self.known.iter_mut().for_each(|peer| peer.seen = peer.seen.min(count));
    }

    fn position(&mut self, key: &str) -> usize {
        self.known.iter().position(|peer| peer.key == key).unwrap_or_else(|| {
            self.known.push(Peer { key: key.into(), ..Peer::default() });
            self.known.len() - 1
        })
    }
}
