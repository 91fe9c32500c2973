//! The temporary folder and the cache that sandboxed commands write to.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};
use tokio::process::Child;

use super::view::{is_real, resolve};
use crate::config::{Env, private};
use crate::host::helper;
use crate::host::keeper::Outlive;

/// Caches that a tool refills by itself. `XDG_CACHE_HOME` and `CARGO_HOME` stay as they are,
/// since installed dependencies live there.
const CACHES: [&str; 9] = [
    "CCACHE_DIR",
    "GOCACHE",
    "GOLANGCI_LINT_CACHE",
    "PIP_CACHE_DIR",
    "STATICCHECK_CACHE",
    "UV_CACHE_DIR",
    "ZIG_GLOBAL_CACHE_DIR",
    "npm_config_cache",
    "npm_config_devdir",
];

/// Each folder is made when it is asked for: also again, if a cleaner has removed it.
#[derive(Clone)]
pub struct Scratch {
    root: PathBuf,
    /// One for each workspace, so that no project can poison another's.
    kept_cache: Option<PathBuf>,
}

impl Scratch {
    /// Also gives its janitor, unless commands may outlive us.
    pub fn create(
        env: &Env,
        workspace: &Path,
        outlive: Outlive,
    ) -> io::Result<(Self, Option<Child>)> {
        let create_in = |temp: &Path| {
            let name = format!("superqode-{:.12}", uuid::Uuid::new_v4().simple().to_string());
            let root = made(resolve(temp))?.join(name);
            // It starts first, so that no kill can leave the folder behind.
            let mut janitor = (outlive == Outlive::Never).then(|| janitor([&*root])).transpose()?;
            let mut builder = std::fs::DirBuilder::new();
            #[cfg(unix)]
            std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
            if let Err(error) = builder.recursive(false).create(&root) {
                // Whatever has that name is not ours to remove.
                return janitor.as_mut().map_or(Ok(()), Child::start_kill).and(Err(error));
            }
            Ok((Self { root, kept_cache: kept_cache(env, workspace) }, janitor))
        };
        create_in(env.temp_dir()).or_else(|_| create_in(Path::new("/tmp")))
    }

    /// What `TMPDIR` names.
    pub fn temp(&self) -> io::Result<PathBuf> {
        made(self.root.join("t"))
    }

    /// What bubblewrap shows as `/tmp`.
    #[cfg(target_os = "linux")]
    pub fn slash_tmp(&self) -> io::Result<PathBuf> {
        made(self.root.join("tmp"))
    }

    /// Without a home folder to write to, it lasts for the session.
    pub fn cache(&self) -> io::Result<PathBuf> {
        let kept = self.kept_cache.clone().and_then(|folder| made(folder).ok());
        kept.map_or_else(|| made(self.root.join("cache")), Ok)
    }
}

pub fn kept_cache(env: &Env, workspace: &Path) -> Option<PathBuf> {
    let hash = Sha256::digest(workspace.as_os_str().as_encoded_bytes());
    env.cache_dir().map(|all| resolve(&all).join(format!("sandbox/{hash:.16x}")))
}

/// Removes the folders once the child is dropped or waited for, or we die.
pub fn janitor<'a>(folders: impl IntoIterator<Item = &'a Path>) -> io::Result<Child> {
    // A command that dies with us may still be writing there.
    let script = r#"clear() { command -p chmod -R u+rwx "$@"; command -p rm -rf "$@"; }
        clear "$@" || { command -p sleep 1; clear "$@"; }"#;
    helper::when_dropped(script, &folders.into_iter().map(Path::as_os_str).collect::<Vec<_>>())
}

pub fn cache_variables(cache: &Path) -> [(OsString, OsString); CACHES.len()] {
    CACHES.map(|name| (name.into(), cache.join(name.to_lowercase()).into()))
}

/// It will be writable, so a link that a command left in its place must not be followed.
fn made(folder: PathBuf) -> io::Result<PathBuf> {
    private::create_dir_all(&folder)?;
    match is_real(&folder) {
        true => Ok(folder),
        false => Err(io::Error::other(format!("{} leads through a link", folder.display()))),
    }
}
