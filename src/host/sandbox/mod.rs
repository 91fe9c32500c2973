//! The OS sandbox: from what a command may reach to a plan that a keeper can run.

pub mod blocked;
#[cfg(target_os = "linux")]
mod bubblewrap;
pub mod credentials;
mod disposable;
mod git;
mod git_mask;
pub mod guard;
#[cfg(target_os = "linux")]
mod holder;
mod output;
mod scratch;
mod seatbelt;
mod support;
mod view;

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

pub use disposable::Disposable;
use guard::Watch;
pub use output::OutputFolder;
use scratch::Scratch;
pub use support::{Route, Support, support, warm_up};
use tokio::io::AsyncReadExt;
use tokio::process::Child;
use tokio::sync::{Mutex, OnceCell};
use view::{View, existing};

use super::keeper::{Confine, Keeper, Outlive, Plan};
use crate::config::{Env, Secrets};
use crate::event::Exit;
use crate::policy::{HARNESS_FOLDERS, POLICY_PATHS};

const PROBE_TIMEOUT: Duration = Duration::from_secs(10);

/// What one command may reach.
#[derive(Default)]
pub struct Reach {
    pub network: bool,
    pub workspace_writable: bool,
    pub secret_files: Vec<PathBuf>,
    /// Besides the policy files that every workspace has.
    pub protected: Vec<PathBuf>,
    /// An external harness's own files, which it can read and write, and whether to make each as
    /// a folder.
    pub homes: Vec<(PathBuf, bool)>,
}

/// A session's sandbox. Nothing is set up before its first command.
pub struct Sandbox {
    workspace: PathBuf,
    env: Arc<Env>,
    /// Found once, so that no command can point it elsewhere.
    git_directory: OnceLock<Option<PathBuf>>,
    scratch: OnceCell<Scratch>,
    janitor: Mutex<Option<Child>>,
    #[cfg(target_os = "linux")]
    holder: Mutex<Option<holder::Holder>>,
}

impl Sandbox {
    pub fn new(workspace: PathBuf, env: Arc<Env>) -> Arc<Self> {
        Arc::new(Self {
            workspace,
            env,
            git_directory: OnceLock::new(),
            scratch: OnceCell::new(),
            janitor: Mutex::default(),
            #[cfg(target_os = "linux")]
            holder: Mutex::default(),
        })
    }

    /// Confines a plan. Also returns the policy paths that the kernel will not protect.
    pub async fn confine(
        self: &Arc<Self>,
        plan: Plan,
        reach: Reach,
    ) -> io::Result<(Plan, Vec<Watch>)> {
        match support(&self.env, &self.workspace).await {
            Support::Available(route) => self.confine_by(route, plan, reach).await,
            Support::Missing(why) => Err(io::Error::other(format!("no sandbox ({why})"))),
        }
    }

    async fn confine_by(
        self: &Arc<Self>,
        route: Route,
        mut plan: Plan,
        reach: Reach,
    ) -> io::Result<(Plan, Vec<Watch>)> {
        let scratch =
            self.scratch.get_or_try_init(|| self.new_scratch(plan.outlive)).await?.clone();
        #[cfg(target_os = "linux")]
        if route == Route::Bubblewrap {
            plan.confine = Confine::Join { holder: self.holder().await?, network: reach.network };
        }
        let sandbox = self.clone();
        super::blocking(move || {
            let mut folders = reach.homes.iter().filter(|(_, is_folder)| *is_folder);
            folders.try_for_each(|(folder, _)| std::fs::create_dir_all(folder))?;
            let (temp, mut view) = (scratch.temp()?, sandbox.view(&reach));
            plan.variables.push(("TMPDIR".into(), temp.clone().into()));
            view.writable.push(temp);
            // Landlock hides by listing all else, so a file that the command made would be hidden too.
            if route == Route::Landlock && reach.workspace_writable {
                view.secret_files.clear();
            }
            if reach.workspace_writable {
                let cache = scratch.cache()?;
                plan.variables.extend(scratch::cache_variables(&cache));
                view.writable.push(cache);
            }
            sandbox.wrap(route, &mut plan, &view, &scratch)?;
            Ok((plan, watches(route, &view)))
        })
        .await
    }

    /// Keeps git from printing secret files. It needs no confinement.
    pub async fn mask_git(&self, mut plan: Plan) -> io::Result<Plan> {
        let scratch = self.scratch.get_or_try_init(|| self.new_scratch(plan.outlive)).await?;
        plan.variables.extend(git_mask::variables(&scratch.temp()?, &self.env)?);
        Ok(plan)
    }

    /// Ends the namespaces and removes the temporary folder, unless a service still uses them.
    pub async fn close(&self) -> io::Result<()> {
        #[cfg(target_os = "linux")]
        self.holder.lock().await.take();
        if let Some(mut janitor) = self.janitor.lock().await.take() {
            janitor.wait().await?;
        }
        Ok(())
    }

    async fn new_scratch(&self, outlive: Outlive) -> io::Result<Scratch> {
        let (scratch, janitor) = Scratch::create(&self.env, &self.workspace, outlive)?;
        *self.janitor.lock().await = janitor;
        Ok(scratch)
    }

    #[cfg(target_os = "linux")]
    async fn holder(&self) -> io::Result<u32> {
        let mut slot = self.holder.lock().await;
        let holder = match slot.take().and_then(holder::Holder::if_alive) {
            Some(holder) => holder,
            None => holder::Holder::start(&self.bubblewrap()?).await?,
        };
        Ok(slot.insert(holder).pid)
    }

    #[cfg(target_os = "linux")]
    fn bubblewrap(&self) -> io::Result<PathBuf> {
        super::helper::find("bwrap", &self.env, &self.workspace)
            .ok_or_else(|| io::Error::other("bwrap is not on PATH"))
    }

    fn view(&self, reach: &Reach) -> View {
        let workspace = &self.workspace;
        let mut view = View {
            workspace: workspace.clone(),
            secret_files: existing(reach.secret_files.clone()).collect(),
            network: reach.network,
            ..View::default()
        };
        view.hide(credentials::paths(&self.env));
        for home in existing(reach.homes.iter().map(|(path, _)| path.clone())) {
            if !workspace.starts_with(&home) && !home.starts_with(workspace) {
                view.hidden.retain(|hidden| !hidden.starts_with(&home));
                view.writable.push(home);
            }
        }
        let git_directory = self.git_directory.get_or_init(|| git::directory(workspace));
        if reach.workspace_writable {
            view.writable.push(workspace.clone());
            let is_outside = |git: &PathBuf| !git.starts_with(workspace) && view::is_real(git);
            view.writable.extend(git_directory.clone().filter(is_outside));
            let dot_git = workspace.join(".git");
            view.protect(
                git_directory.iter().chain([&dot_git]).flat_map(|d| git::control_files(d)),
            );
            view.protect(dot_git.is_file().then_some(dot_git));
            view.protect(POLICY_PATHS.map(|path| workspace.join(path)));
            view.protect(HARNESS_FOLDERS.iter().flat_map(|f| guard::specs_in(&workspace.join(f))));
            view.protect(reach.protected.iter().map(|path| workspace.join(path)));
        }
        view
    }

    fn wrap(
        &self,
        route: Route,
        plan: &mut Plan,
        view: &View,
        #[cfg_attr(not(target_os = "linux"), expect(unused_variables))] scratch: &Scratch,
    ) -> io::Result<()> {
        let wrapper = match route {
            Route::Seatbelt => seatbelt::wrapper(view),
            #[cfg(target_os = "linux")]
            Route::Bubblewrap => {
                let script = plan.argv.join(std::ffi::OsStr::new(" "));
                let script = script.to_string_lossy();
                let tmp = scratch.slash_tmp()?;
                bubblewrap::wrapper(&self.bubblewrap()?, view, tmp, &self.env, &script)
            }
            #[cfg(target_os = "linux")]
            Route::Landlock => {
                plan.confine = Confine::Landlock(super::keeper::landlock::Rules {
                    writable: view.writable.iter().map(OsString::from).collect(),
                    hidden: view.hidden.union(&view.secret_files).map(OsString::from).collect(),
                    network: view.network,
                });
                Vec::new()
            }
            #[cfg(not(target_os = "linux"))]
            _ => return Err(io::ErrorKind::Unsupported.into()),
        };
        plan.argv.splice(..0, wrapper);
        Ok(())
    }
}

fn watches(route: Route, view: &View) -> Vec<Watch> {
    let is_held = |path: &Path| route == Route::Bubblewrap && view::is_real(path);
    let unheld = view.protected.iter().filter(|path| !is_held(path));
    let whole = unheld.filter_map(|path| Some(Watch::whole(view.writable_root(path)?, path)));
    let folders = HARNESS_FOLDERS.iter().map(|folder| view.workspace.join(folder));
    let specs = folders.filter_map(|path| Some(Watch::specs(view.writable_root(&path)?, &path)));
    whole.chain(specs).collect()
}

/// Runs an empty command through the whole chain, since a container or AppArmor can refuse any link.
async fn probe(route: Route, env: &Env, workspace: &Path) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    if route == Route::Landlock && !super::keeper::landlock::is_usable() {
        return Err(io::Error::other("this kernel lacks it, or is older than 6.2"));
    }
    let sandbox = Sandbox::new(workspace.to_owned(), Arc::new(env.clone()));
    let plan = Plan {
        argv: ["/bin/sh", "-c", ":"].map(OsString::from).into(),
        folder: "/".into(),
        variables: Vec::new(),
        stdin: super::keeper::Stdin::Closed,
        confine: Confine::Nothing,
        outlive: Outlive::Never,
    };
    let attempt = async {
        let (plan, _) = sandbox.confine_by(route, plan, Reach::default()).await?;
        let (mut keeper, mut output) =
            Keeper::start(&plan, &Env::default(), &Secrets::default()).await?;
        if keeper.next().await.is_some_and(|exited| exited.exit == Exit::Code(0)) {
            // Or its processes would stay as zombies for as long as the session is idle.
            tokio::spawn(async move {
                keeper.next().await;
                sandbox.close().await
            });
            return Ok(());
        }
        let mut complaint = String::new();
        output.read_to_string(&mut complaint).await?;
        Err(io::Error::other(complaint.trim()))
    };
    tokio::time::timeout(PROBE_TIMEOUT, attempt).await?
}
