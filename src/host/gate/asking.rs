//! Putting a verdict to the person, and remembering "Always allow".

use std::io;

use super::{Gate, Refusal};
use crate::config::TrustStore;
use crate::event::{Answer, Ask, CallInfo, Diff, Event, Level};
use crate::host::disk::blocking;
use crate::host::frontend::put;
use crate::policy::{Concern, Grant, Policy, Verdict};

/// More would push the command or the diff out of a dialog.
const MOST_REASONS: usize = 6;

/// What the dialog shows besides the call's title.
#[derive(Clone, Copy)]
pub enum Shown<'a> {
    Nothing,
    Text(&'a str),
    Diff(&'a Diff),
}

/// Hears of each question before the person does, and can only say no.
#[async_trait::async_trait]
pub trait Guard: Send + Sync {
    async fn objection(&self, call: CallInfo<'_>, ask: &Ask) -> Option<String>;
}

impl Gate {
    pub async fn confirm(&self, ask: Ask) -> Answer {
        put(ask, self.frontend.as_ref(), &self.sink).await
    }

    pub(super) async fn admit(
        &self,
        call: CallInfo<'_>,
        policy: &Policy,
        mut verdict: Verdict,
        shown: Shown<'_>,
    ) -> Result<(), Refusal> {
        if matches!(verdict, Verdict::Ask(_)) && !self.is_answered {
            // One question at a time: an "Always" to this one may settle the next.
            let mut granted = self.granted.lock().await;
            verdict = verdict.given(&granted).given(&self.stored_grants(policy).await);
            if let Verdict::Ask(concerns) = &verdict {
                let always = self.ask(call, policy, concerns, shown).await?;
                granted.extend(self.remember(policy, always).await);
            }
        }
        if let Verdict::Deny(why) = verdict {
            return Err(Refusal(why));
        }
        self.sink.emit(Event::ToolStarted { call_id: call.id.clone() });
        Ok(())
    }

    /// On a yes, what it granted for the future.
    async fn ask(
        &self,
        call: CallInfo<'_>,
        policy: &Policy,
        concerns: &[Concern],
        shown: Shown<'_>,
    ) -> Result<Vec<Grant>, Refusal> {
        let (reason, grants) = (reasons(concerns), offer(concerns));
        let scopes: Vec<_> = grants.iter().map(Grant::scope).collect();
        let until = if policy.remembers() { "" } else { ", in this session" };
        let ask = Ask {
            call_id: call.id.clone(),
            label: call.label.clone(),
            reason: reason.clone(),
            detail: if let Shown::Text(text) = shown { Some(text.to_owned()) } else { None },
            diff: if let Shown::Diff(diff) = shown { Some(diff.clone()) } else { None },
            always: (!grants.is_empty()).then(|| scopes.join(" and ") + until),
        };
        let guard = self.state().guard.as_ref().and_then(|guard| guard.upgrade());
        if let Some(guard) = guard
            && let Some(objection) = guard.objection(call, &ask).await
        {
            return Err(Refusal(objection));
        }
        match self.confirm(ask).await {
            Answer::AllowOnce => Ok(Vec::new()),
            Answer::AllowAlways => Ok(grants),
            Answer::Reject => Err(Refusal(
                "The user rejected this call, and nothing was changed. Do not try to reach the \
                 same effect another way; ask the user or go on without it."
                    .into(),
            )),
            Answer::Cancelled => Err(Refusal("Not run: the turn was cancelled.".into())),
            Answer::Nobody => {
                let (title, profile) = (&call.label.title, policy.profile());
                let told = format!(
                    "Denied `{title}`: there is nobody to ask. `--approval-profile` and \
                     `permission_rules` set what needs no yes."
                );
                self.sink.notice(Level::Warning, told);
                Err(Refusal(format!(
                    "Denied: it needs approval (approval_profile: {profile}) and there is nobody \
                     to ask. {reason}"
                )))
            }
        }
    }

    /// Read afresh each time, so that `superqode trust` revokes at once.
    async fn stored_grants(&self, policy: &Policy) -> Vec<Grant> {
        if !policy.remembers() {
            return Vec::new();
        }
        let (store, workspace) = (TrustStore::new(&self.env), self.project.clone());
        match blocking(move || store.grants(&workspace).map_err(io::Error::other)).await {
            Ok(stored) => stored.iter().filter_map(|grant| Grant::parse(grant)).collect(),
            Err(error) => {
                self.warn_once(format!(
                    "Earlier \"Always allow\" answers are not in force: {error}"
                ));
                Vec::new()
            }
        }
    }

    /// Returns those that only this session will hold.
    async fn remember(&self, policy: &Policy, grants: Vec<Grant>) -> Vec<Grant> {
        if grants.is_empty() || !policy.remembers() {
            return grants;
        }
        let (store, workspace) = (TrustStore::new(&self.env), self.project.clone());
        let texts: Vec<_> = grants.iter().map(Grant::to_string).collect();
        let save = move || texts.iter().try_for_each(|text| store.remember(&workspace, text));
        match blocking(move || save().map_err(io::Error::other)).await {
            Ok(()) => Vec::new(),
            Err(error) => {
                self.warn_once(format!("\"Always allow\" lasts only for this session: {error}"));
                grants
            }
        }
    }
}

fn reasons(concerns: &[Concern]) -> String {
    let mut reasons = Vec::new();
    for Concern { reason, .. } in concerns {
        if reasons.len() > MOST_REASONS {
            reasons[MOST_REASONS] = "There is more of the kind.";
            break;
        }
        if !reasons.contains(&reason.as_str()) {
            reasons.push(reason.as_str());
        }
    }
    reasons.join(" ")
}

/// What "Always allow" would grant. Nothing, unless it settles every concern and is short to read.
fn offer(concerns: &[Concern]) -> Vec<Grant> {
    let mut grants: Vec<Grant> = Vec::new();
    for concern in concerns {
        let Some(needed) = &concern.grant else { return Vec::new() };
        if !grants.iter().any(|grant| grant.covers(needed)) {
            grants.push(needed.clone());
        }
        if grants.len() > MOST_REASONS {
            return Vec::new();
        }
    }
    grants
}
