//! A session and its log: starting, loading, forking and deleting one.

use std::sync::Arc;

use super::{Opening, Session, SessionError, Setup};
use crate::config::Env;
use crate::event::text::one_line;
use crate::event::{Envelope, Event, MenuChange, SessionId, Setting};
use crate::host::shell::TauFile;
use crate::host::{Undo, blocking};
use crate::spec::{self, Chooser, Profile, Search};
use crate::store::{self, Claim, Contents, Header, Log, Settings, Store, Stored};

pub(super) const TITLE_CHARS: usize = 80;

/// What the frontend is shown of a session that it opens.
#[derive(Clone, Copy, PartialEq)]
pub enum Replay {
    Everything,
    Nothing,
}

impl Session {
    pub async fn load(
        setup: &Arc<Setup>,
        opening: Opening,
        replay: Replay,
    ) -> Result<Arc<Self>, SessionError> {
        let stored = setup.store.find(opening.id.as_str(), Some(&opening.cwd))?;
        let session = Self::blank(setup, opening)?;
        if stored.cwd.canonicalize().is_ok_and(|home| home != session.project) {
            return Err(SessionError::BadValue(format!(
                "This session works in {}. Go on with it there, or fork it to work here.",
                stored.cwd.display()
            )));
        }
        let (log, contents) =
            blocking(move || Log::open(&stored.folder).map_err(SessionError::from)).await?;
        session.replay(&contents.events, replay).await;
        session.take_over(log, contents, &setup.store.vouched(&session.id));
        session.settle().await;
        Ok(session)
    }

    /// Loads a session that this process has open already.
    pub async fn reopen(&self, replay: Replay) -> Result<(), SessionError> {
        if replay == Replay::Everything {
            let _turn = self.halt().await;
            if let Some(folder) = self.recorder.folder() {
                let contents =
                    blocking(move || store::read(&folder).map_err(SessionError::from)).await?;
                self.replay(&contents.events, replay).await;
            }
        }
        Ok(())
    }

    /// A new session with a copy of the parent's log. `open` is the parent, if it is open here.
    pub async fn fork(
        setup: &Arc<Setup>,
        parent: &SessionId,
        open: Option<&Self>,
        opening: Opening,
    ) -> Result<Arc<Self>, SessionError> {
        let (folder, vouched) = match open {
            Some(open) => (open.recorder.folder(), open.state.lock().settings.clone()),
            None => {
                let stored = setup.store.find(parent.as_str(), Some(&opening.cwd))?;
                (Some(stored.folder), setup.store.vouched(parent))
            }
        };
        let session = Self::blank(setup, opening)?;
        if let Some(open) = open {
            session.state.lock().flagged = open.state.lock().flagged.clone();
        }
        match folder {
            None => session.state.lock().settings = vouched,
            Some(folder) => {
                let fork = session.clone();
                let copy = move || {
                    let mut contents = store::read(&folder)?;
                    contents.events.iter_mut().for_each(|it| it.session_id = fork.id.clone());
                    let log = fork.create_log(&contents.header.forked_to(&fork.cwd))?;
                    Ok((log.inherit(&folder, &mut contents.events)?, contents))
                };
                let (log, contents) = blocking::<_, SessionError>(copy).await?;
                session.take_over(log, contents, &vouched);
            }
        }
        session.settle().await;
        Ok(session)
    }

    async fn replay(&self, events: &[Envelope], replay: Replay) {
        // Only the last measure of the context still holds.
        let is_measure =
            |envelope: &Envelope| matches!(envelope.event, Event::ContextMeasured { .. });
        let last_measure = events.iter().rposition(is_measure);
        for (n, envelope) in events.iter().enumerate().filter(|_| replay == Replay::Everything) {
            if !is_measure(envelope) || Some(n) == last_measure {
                self.frontend.replay(envelope);
                self.frontend.ready().await;
            }
        }
    }

    fn take_over(&self, log: Log, contents: Contents, vouched: &Settings) {
        self.recorder.restore(&contents.events);
        self.recorder.attach(log);
        if self.recorder.is_in_run() {
            let why = "The turn was interrupted before this finished. It may have run in part.";
            self.recorder.end_run(why, Event::RunFailed { error: "It was interrupted.".into() });
        }
        let chosen = contents.events.into_iter().filter_map(|envelope| match envelope.event {
            Event::SettingChanged { setting, value } => Some((setting, value)),
            _ => None,
        });
        let mut state = self.state.lock();
        for (setting, value) in chosen.collect::<Settings>() {
            if vouched.get(&setting) == Some(&value) || self.is_safe_from_anyone(setting, &value) {
                state.settings.insert(setting, value);
            } else {
                state.told.pending_warnings.push(format!(
                    "This session's log sets the {} to `{}`, but there is no record that you chose \
                     that, so it was not applied.",
                    setting.name(),
                    one_line(&value, 80)
                ));
            }
        }
        if contents.unreadable > 0 {
            let count = contents.unreadable;
            let skipped =
                format!("{count} damaged or unknown line(s) of this session were skipped.");
            state.told.pending_warnings.push(skipped);
        }
        state.title = Some(self.setup.store.title(&self.id).unwrap_or(contents.header.title));
        drop(state);
        self.register();
    }

    /// Nothing is written before the first prompt, whose text becomes the title.
    pub(super) fn start_log(&self, prompt: &str) -> Result<(), SessionError> {
        if self.recorder.folder().is_some() {
            return Ok(());
        }
        let first_words = || one_line(&self.recorder.secrets.mask(prompt), TITLE_CHARS);
        let title = self.title().unwrap_or_else(first_words);
        self.recorder.attach(self.create_log(&Header::new(&self.cwd, &title))?);
        self.state.lock().title = Some(title.clone());
        if let Some(name) = self.flagged_peer() {
            self.state.lock().settings.entry(Setting::Harness).or_insert(name);
        }
        self.register();
        let settings = self.state.lock().settings.clone();
        for (setting, value) in settings {
            self.events.emit(Event::SettingChanged { setting, value });
        }
        self.events.emit(Event::MenuChanged(MenuChange::Title(title)));
        Ok(())
    }

    /// The external harness that a flag began this session on, if its name finds it without that
    /// flag. On a resume, the conversation would otherwise go to a model that was never meant.
    fn flagged_peer(&self) -> Option<String> {
        let is_flagged = self.state.lock().flagged.contains(&Setting::Harness);
        let backend = self.state.lock().review.loaded().spec.backend();
        backend.filter(|_| is_flagged)?;
        let flagged = self.load_harness(None).ok()?.spec;
        let search = Search { home: self.setup.search.home.clone(), ..Search::default() };
        let named = spec::load_named(&flagged.name, &search, &self.project).ok()?;
        (named.spec == flagged && named.origin.chooser == Chooser::User).then_some(flagged.name)
    }

    fn create_log(&self, header: &Header) -> Result<Log, SessionError> {
        let of_spec = || self.spec().session_folder(&self.project, self.setup.env.home());
        let wanted = self.setup.overrides.trial_logs.clone().or_else(of_spec);
        Ok(self.setup.store.create(&self.id, wanted.as_deref(), header)?)
    }

    /// Without the index the session still works, and still loads from its own workspace.
    pub(super) fn register(&self) {
        let is_kept = self.setup.overrides.trial_logs.is_none();
        let Some(folder) = self.recorder.folder().filter(|_| is_kept) else { return };
        let state = self.state.lock();
        let header = Header::new(&self.cwd, state.title.as_deref().unwrap_or_default());
        if let Err(error) = self.setup.store.register(&self.id, &folder, &header, &state.settings) {
            tracing::warn!("cannot add the session to the index: {error}");
        }
    }

    /// A harness that loosens our own loop is asked about when it is applied, whoever chose it.
    fn is_safe_from_anyone(&self, setting: Setting, value: &str) -> bool {
        match setting {
            Setting::Model => false,
            Setting::Mode => value.parse::<Profile>().is_ok_and(|mode| mode.latitude() == 0),
            Setting::Harness => {
                !self.load_harness(Some(value)).is_ok_and(|loaded| loaded.spec.backend().is_some())
            }
            Setting::Reasoning => true,
        }
    }
}

pub fn delete(env: &Env, stored: &Stored) -> Result<(), SessionError> {
    delete_claimed(env, stored, Store::claim(stored)?)
}

/// The index entry goes last, so that whatever a kill leaves can still be found and pruned.
pub(super) fn delete_claimed(env: &Env, stored: &Stored, claim: Claim) -> Result<(), SessionError> {
    let store = Store::new(env);
    if !store.has_original(stored) {
        forget_undo(env, stored)?;
    }
    store.delete(&stored.id, claim)?;
    TauFile::unlink(&stored.cwd, stored.id.as_str());
    Ok(())
}

pub(super) fn forget_undo(env: &Env, stored: &Stored) -> Result<(), SessionError> {
    Undo::forget(env, &stored.folder).map_err(|error| {
        SessionError::Failed(format!("The session's undo copies cannot be deleted: {error}"))
    })
}
