//! What a frontend with a person at it asks of a session, besides prompts and settings.

use std::sync::Arc;

use super::stored::TITLE_CHARS;
use super::{Opening, Replay, Session, SessionError, Setup};
use crate::event::text::one_line;
use crate::event::{Diff, Event, MenuChange, SessionId, Setting};
use crate::harness::external::{Control, Terms};
use crate::host::sandbox::{self, Support};
use crate::spec::{Profile, SandboxMode, Spec};

/// Which conversation a session starts with.
#[derive(Clone)]
pub enum Beginning {
    New,
    Resume(SessionId),
    Fork(SessionId),
}

/// Whether commands run in a sandbox.
#[derive(Clone, Copy, PartialEq)]
pub enum Confined {
    Yes,
    No,
    /// An external harness runs them as it sees fit.
    UpToPeer,
    Remote,
}

impl Session {
    /// A session that is resumed keeps its own id.
    pub async fn begin(
        setup: &Arc<Setup>,
        beginning: Beginning,
        opening: Opening,
        replay: Replay,
    ) -> Result<Arc<Self>, SessionError> {
        match beginning {
            Beginning::New => Self::new(setup, opening).await,
            Beginning::Resume(id) => Self::load(setup, Opening { id, ..opening }, replay).await,
            Beginning::Fork(parent) => {
                let fork = Self::fork(setup, &parent, None, opening).await?;
                fork.reopen(replay).await?;
                Ok(fork)
            }
        }
    }

    /// An empty conversation, with what the person has chosen in this one.
    pub async fn afresh(&self, opening: Opening) -> Result<Arc<Self>, SessionError> {
        let session = Self::blank(&self.setup, opening)?;
        session.state.lock().settings = self.state.lock().settings.clone();
        session.state.lock().flagged = self.state.lock().flagged.clone();
        session.settle().await;
        Ok(session)
    }

    pub fn is_stored(&self) -> bool {
        self.recorder.folder().is_some()
    }

    pub fn title(&self) -> Option<String> {
        self.state.lock().title.clone()
    }

    /// Gives the title as it is kept.
    pub fn rename(&self, title: &str) -> String {
        let title = one_line(&self.recorder.secrets.mask(title), TITLE_CHARS);
        self.state.lock().title = Some(title.clone());
        self.register();
        self.events.emit(Event::MenuChanged(MenuChange::Title(title.clone())));
        title
    }

    /// The tokens in use and the window, as last reported.
    pub fn fill(&self) -> Option<(u64, u64)> {
        self.recorder.history.lock().fill
    }

    /// `None` unless every price is known.
    pub fn cost_usd(&self) -> Option<f64> {
        self.recorder.history.lock().spent.cost_usd()
    }

    /// That of the run in progress, or else the one that the next prompt will run on.
    fn current_spec(&self) -> Spec {
        let next =
            (!self.recorder.is_in_run()).then(|| self.read_harness(self.setting(Setting::Harness)));
        let next =
            next.and_then(Result::ok).map(|next| self.overridden(next.review.spec().clone()));
        next.unwrap_or_else(|| self.spec())
    }

    /// Unlike the picker, it follows a harness that is chosen and has not run yet.
    pub fn mode(&self) -> Profile {
        let of_spec = || self.current_spec().execution_policy.approval_profile;
        self.chosen_profile().unwrap_or_else(of_spec)
    }

    pub async fn confined(&self) -> Confined {
        // The wait comes first, since the harness may change meanwhile.
        let support = sandbox::support(&self.setup.env, &self.project).await;
        let spec = self.current_spec();
        match self.peer(&spec).filter(|peer| peer.control != Control::Enforced) {
            Some(peer) if peer.is_remote => Confined::Remote,
            Some(peer) => match Terms::settle(&spec, self.mode(), &peer, None) {
                Ok(terms) if terms.sandboxed || terms.switches.sandbox => Confined::Yes,
                _ => Confined::UpToPeer,
            },
            None if spec.execution_policy.sandbox == SandboxMode::Unconfined => Confined::No,
            None if matches!(support, Support::Available(_)) => Confined::Yes,
            None => Confined::No,
        }
    }

    /// The files that this session has changed, as far as undo has a record of them.
    pub async fn changes(&self) -> Result<Vec<Diff>, SessionError> {
        let Some(folder) = self.recorder.folder() else { return Ok(Vec::new()) };
        let spec = self.spec();
        if !spec.execution_policy.config.undo {
            let why = "With `execution_policy.config.undo` off, changes are not recorded.";
            return Err(SessionError::Failed(why.into()));
        }
        let host = self.host(&spec).await.map_err(|it| SessionError::Failed(it.to_string()))?;
        Ok(host.undo.changes(&folder).await?)
    }
}
