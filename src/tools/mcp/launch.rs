//! A server's declaration, made ready to act on.

use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::config::Env;
use crate::spec::{McpServer, McpTransport};

/// An editor cannot set one, and its servers often download themselves at their first start.
const OFFERED_TIMEOUT_SECONDS: f64 = 120.0;
/// Keeps deadlines representable.
const LONGEST_TIMEOUT_SECONDS: f64 = 7.0 * 24.0 * 3600.0;

/// Two equal launches give the same server, so a running one can stay.
#[derive(Clone, PartialEq)]
pub struct Launch {
    /// With `${VAR}` expanded. It may hold keys.
    pub(super) declared: McpServer,
    pub(super) workspace: PathBuf,
}

impl Launch {
    /// One from a spec or an `mcp.json`.
    pub fn configured(server: &McpServer, workspace: &Path, env: &Env) -> Self {
        let mut declared = server.clone();
        for value in declared.env.values_mut().chain(declared.headers.values_mut()) {
            *value = env.expand(value);
        }
        Self { declared, workspace: workspace.into() }
    }

    /// One from the editor, whose values are final.
    pub(super) fn offered(server: &McpServer, workspace: &Path) -> Self {
        let declared = McpServer { timeout: OFFERED_TIMEOUT_SECONDS, ..server.clone() };
        Self { declared, workspace: workspace.into() }
    }

    pub fn transport(&self) -> McpTransport {
        self.declared.transport()
    }

    pub(super) fn timeout(&self) -> Duration {
        let written = Some(self.declared.timeout).filter(|seconds| *seconds > 0.0);
        let seconds = written.unwrap_or(McpServer::default().timeout);
        Duration::from_secs_f64(seconds.min(LONGEST_TIMEOUT_SECONDS))
    }
}
