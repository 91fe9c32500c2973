//! Opening and replacing the session, while the composer goes on working.

use std::sync::Arc;

use super::Runtime;
use crate::host::project;
use crate::session::{Beginning, Opening, Replay, Session, SessionError};
use crate::tui::app::Input;
use crate::tui::inbox::Note;

#[derive(Clone)]
pub enum Change {
    Begin(Beginning),
    /// With the settings of the one that is open.
    New,
    /// `then` is a command of the screens, to be run in the copy.
    Fork {
        then: Option<String>,
    },
}

impl Runtime {
    /// The session that is open stays, unless the next one opens.
    pub(super) fn open(&mut self, change: Change) {
        self.update(Input::Opening);
        let (setup, before, outbox) =
            (self.setup.clone(), self.session.clone(), self.outbox.clone());
        let opening = Opening::fresh(self.cwd.clone(), Arc::new(outbox.clone()));
        self.change = Some(change.clone());
        tokio::spawn(async move {
            let opened = match (change, &before) {
                (Change::Begin(how), _) => {
                    Session::begin(&setup, how, opening, Replay::Everything).await
                }
                (Change::New, Some(open)) => open.afresh(opening).await,
                (Change::Fork { .. }, Some(open)) => {
                    Session::fork(&setup, open.id(), Some(open), opening).await
                }
                (_, None) => Session::new(&setup, opening).await,
            };
            if let Ok(session) = &opened {
                outbox.post(Note::Input(Input::Pickers(session.pickers())));
                if let Some(before) = before {
                    before.close().await;
                }
                session.introduce(|_| {}).await;
            }
            outbox.post(Note::Opened(opened));
        });
    }

    pub(super) fn opened(&mut self, opened: Result<Arc<Session>, SessionError>) {
        let change = self.change.take();
        match opened {
            Ok(session) => {
                let (id, title) = (session.id().short(), session.title().unwrap_or_default());
                let receipt = match &change {
                    Some(Change::Begin(Beginning::New)) | None => None,
                    Some(Change::Begin(Beginning::Resume(_))) => {
                        Some(format!("Resumed {id}: {title}"))
                    }
                    Some(Change::Begin(Beginning::Fork(_)) | Change::Fork { .. }) => {
                        Some(format!("Forked. This copy is session {id}."))
                    }
                    Some(Change::New) => Some("A new session.".into()),
                };
                if let Some(receipt) = receipt {
                    self.update(Input::Say(receipt));
                }
                self.screens.attach(session.clone());
                self.session = Some(session);
                if let Some(Change::Fork { then: Some(line) }) = change {
                    let (name, rest) = line.split_once(' ').unwrap_or((&line, ""));
                    self.screens.run(name, rest);
                }
            }
            Err(error) if self.session.is_none() => return self.end = Some(Err(error)),
            Err(error) => self.update(Input::Fail(error.to_string())),
        }
        self.look_at_session();
        self.update(Input::Opened);
    }

    /// Brings the status line up to date.
    pub(super) fn look_at_session(&mut self) {
        let Some(session) = self.session.clone().filter(|_| self.change.is_none()) else { return };
        self.update(Input::Pickers(session.pickers()));
        self.update(Input::Spent(session.fill(), session.cost_usd()));
        self.update(Input::Mode(session.mode()));
        self.outbox.when_done(async move { Input::Confined(session.confined().await) });
        let cwd = self.cwd.clone();
        self.outbox.off_thread(move || Input::Branch(project::branch(&cwd)));
    }
}
