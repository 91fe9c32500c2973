//! `session/list`, page by page.

use std::collections::VecDeque;
use std::path::PathBuf;

use agent_client_protocol_schema::v1::{self as acp, Error};
use chrono::SecondsFormat::{Millis, Nanos};

use super::invalid;
use crate::event::Shared;
use crate::session::{Setup, Stored};

const PAGE: usize = 100;

/// What is left of the latest listing, so that its pages read the store only once.
#[derive(Default)]
pub struct Listing(Shared<Option<Rest>>);

struct Rest {
    cwd: Option<PathBuf>,
    cursor: String,
    sessions: VecDeque<Stored>,
}

impl Listing {
    pub async fn page(
        &self,
        setup: &Setup,
        request: acp::ListSessionsRequest,
    ) -> Result<acp::ListSessionsResponse, Error> {
        let goes_on =
            |rest: &Rest| rest.cwd == request.cwd && Some(&rest.cursor) == request.cursor.as_ref();
        let rest = self.0.lock().take().filter(goes_on);
        let mut sessions = match rest {
            Some(rest) => rest.sessions,
            None => read(setup, &request).await?,
        };
        let page: Vec<_> = sessions.drain(..PAGE.min(sessions.len())).collect();
        let last = page.last().filter(|_| !sessions.is_empty());
        let cursor = last
            .map(|last| format!("{}/{}", last.updated_at.to_rfc3339_opts(Nanos, true), last.id));
        *self.0.lock() = cursor.clone().map(|cursor| Rest { cwd: request.cwd, cursor, sessions });
        let info = |session: Stored| {
            acp::SessionInfo::new(session.id.to_string(), session.cwd)
                .title(session.title)
                .updated_at(session.updated_at.to_rfc3339_opts(Millis, true))
        };
        Ok(acp::ListSessionsResponse::new(page.into_iter().map(info).collect()).next_cursor(cursor))
    }

    pub fn forget(&self) {
        *self.0.lock() = None;
    }
}

/// The cursor is the last entry's place in the order, so it stays right when sessions come and go.
async fn read(
    setup: &Setup,
    request: &acp::ListSessionsRequest,
) -> Result<VecDeque<Stored>, Error> {
    let place = |session: &Stored| (session.updated_at, session.id.clone());
    let after = request.cursor.as_ref().map(|cursor| {
        let parsed =
            cursor.split_once('/').and_then(|(at, id)| Some((at.parse().ok()?, id.into())));
        parsed.ok_or_else(|| invalid("`cursor` is not one that `session/list` gave."))
    });
    let after = after.transpose()?;
    let mut sessions = setup.list(request.cwd.clone()).await?;
    sessions.retain(|session| after.as_ref().is_none_or(|after| place(session) < *after));
    Ok(sessions.into())
}
