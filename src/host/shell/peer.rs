//! The process of an external harness: under a keeper, and in the sandbox if the spec says so.

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;

use super::Shell;
use super::custody::Watched;
use crate::config::Secrets;
use crate::host::keeper::{Confine, Keeper, Outlive, Output, Plan, Stdin};
use crate::host::sandbox::Reach;

/// What to start.
#[derive(Default)]
pub struct PeerPlan {
    pub argv: Vec<OsString>,
    pub folder: PathBuf,
    pub variables: Vec<(OsString, OsString)>,
    /// Besides the provider keys.
    pub withheld: Vec<String>,
    /// `None`: it runs with the user's rights.
    pub reach: Option<Reach>,
}

/// Dropping it ends the process and all that it started.
pub struct PeerProcess {
    pub keeper: Keeper,
    pub stdout: Output,
    _watched: Option<Watched>,
}

impl Shell {
    /// Also returns its stderr.
    pub async fn start_peer(&self, peer: PeerPlan) -> io::Result<(PeerProcess, Output)> {
        let PeerPlan { argv, folder, mut variables, withheld, reach } = peer;
        variables.push(("PWD".into(), folder.clone().into()));
        let (stdin, confine, outlive) = (Stdin::Protocol, Confine::Nothing, Outlive::Never);
        let plan = Plan { argv, folder: folder.into(), variables, stdin, confine, outlive };
        let (plan, _watched) = match reach {
            None => (plan, None),
            Some(reach) => {
                let (plan, watches) = self.sandbox.confine(plan, reach).await?;
                (plan, Some(self.custody.begin(Some(watches), self.output_folder()).await))
            }
        };
        let withheld = Secrets::new(withheld, []);
        withheld.learn(&self.secrets);
        let (keeper, stdout, stderr) = Keeper::start_apart(&plan, &self.env, &withheld).await?;
        Ok((PeerProcess { keeper, stdout, _watched }, stderr))
    }
}
