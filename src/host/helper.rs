//! Programs that we run for ourselves, such as `git` and MCP servers.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Output, Stdio};

use tokio::process::{Child, Command};

use crate::config::{Env, Secrets};

/// A running helper. Its process group is killed when this is dropped, or when we die.
pub struct Helper {
    pub child: Child,
    _watchdog: Option<Child>,
}

/// A command with the user's environment, less the provider keys. Its three streams are closed
/// until the caller says otherwise, since ours belong to the editor.
pub fn command(program: impl AsRef<OsStr>, env: &Env, secrets: &Secrets) -> Command {
    let mut command = Command::new(program);
    command.env_clear();
    command.envs(env.variables().filter(|(name, value)| !secrets.withholds(name, value)));
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    command
}

/// Looks a program up on `PATH`, but never in the workspace, where a stranger or a command
/// could have put one.
pub fn find(program: &str, env: &Env, workspace: &Path) -> Option<PathBuf> {
    let is_foreign = |path: &Path| workspace.parent().is_some() && path.starts_with(workspace);
    std::env::split_paths(env.get("PATH").unwrap_or("/usr/local/bin:/usr/bin:/bin"))
        .filter(|folder| folder.is_absolute())
        .map(|folder| folder.join(program))
        .filter(|path| path.is_file() && !is_foreign(path))
        .find(|path| path.canonicalize().is_ok_and(|resolved| !is_foreign(&resolved)))
}

/// As [`find`], for an agent that the user installed. Most land under the home folder, which is
/// no stranger's just because a session starts there.
pub fn find_agent(program: &str, env: &Env, workspace: &Path) -> Option<PathBuf> {
    let first = find(program, env, Path::new("/"))?;
    let home = env.home().and_then(|home| home.canonicalize().ok());
    let is_home = home.is_some_and(|home| home.starts_with(workspace));
    if is_home { Some(first) } else { find(program, env, workspace) }
}

pub fn spawn_helper(command: &mut Command) -> io::Result<Helper> {
    super::conceal::memory()?;
    // Windows has neither the shell nor the groups, so there only the helper itself is killed.
    let watchdog = cfg!(unix).then(|| when_dropped("kill -KILL 0", &[])).transpose()?;
    #[cfg(unix)]
    command.process_group(
        watchdog.as_ref().and_then(Child::id).ok_or(io::ErrorKind::NotFound)?.cast_signed(),
    );
    Ok(Helper { child: command.kill_on_drop(true).spawn()?, _watchdog: watchdog })
}

/// Runs a helper to its end, and collects what it printed.
pub async fn output(command: &mut Command) -> io::Result<Output> {
    let Helper { child, _watchdog } =
        spawn_helper(command.stdout(Stdio::piped()).stderr(Stdio::piped()))?;
    child.wait_with_output().await
}

/// A program that the person asked for, such as their editor, as their shell would run it.
pub async fn in_foreground(argv: &[String], cwd: &Path) -> io::Result<ExitStatus> {
    let (program, arguments) = argv.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    Command::new(program).args(arguments).current_dir(cwd).kill_on_drop(true).status().await
}

/// What a helper printed. If it failed, the error is its stderr.
pub(super) async fn stdout_of(command: &mut Command) -> io::Result<String> {
    let output = output(command).await?;
    match output.status.success() {
        true => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
        false => Err(io::Error::other(String::from_utf8_lossy(&output.stderr).trim())),
    }
}

/// A shell, in a process group of its own, that runs `script` once its stdin closes.
/// The kernel closes it however we end, so this also works after SIGKILL.
pub(super) fn when_dropped(script: &str, arguments: &[&OsStr]) -> io::Result<Child> {
    let mut shell = Command::new("/bin/sh");
    shell.arg("-c").arg(format!("read line; {script}")).arg("sh").args(arguments);
    shell.env_clear().current_dir("/");
    shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    #[cfg(unix)]
    shell.process_group(0);
    shell.spawn()
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncBufReadExt, BufReader};

    use super::*;

    #[tokio::test]
    async fn a_helper_gets_the_environment_without_the_keys() {
        let env = Env::of(&[("A_KEY", "secret"), ("OTHER", "kept")]);
        let mut shell = command("/bin/sh", &env, &Secrets::new(["A_KEY".to_owned()], []));
        let printed = output(shell.args(["-c", "echo \"$A_KEY,$OTHER\""])).await.unwrap();
        assert_eq!(printed.stdout, b",kept\n");
    }

    #[tokio::test]
    async fn dropping_a_helper_kills_its_children() {
        let mut shell = command("/bin/sh", &Env::default(), &Secrets::default());
        shell.args(["-c", "(sleep 20; echo survived) & echo started; wait"]);
        let mut helper = spawn_helper(shell.stdout(Stdio::piped())).unwrap();
        let mut lines = BufReader::new(helper.child.stdout.take().unwrap()).lines();
        assert_eq!(lines.next_line().await.unwrap().unwrap(), "started");
        drop(helper);
        assert_eq!(lines.next_line().await.unwrap(), None);
    }
}
