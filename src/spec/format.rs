//! The keys of a spec. Fields are named as in the file.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::gates::{Budget, Checks, Guidance, Hooks};
use super::planned::{
    Observability, Optimization, PromptPersistence, RemoteHarness, SystemOne, ToolDiscovery,
};
use super::word::{same_word, section, words};
use super::workflow::{Recursion, Workflow};
use super::{
    Credentials, ExecutionPolicy, FreeForm, McpFiles, McpServer, ModelPolicy, expand_path,
};

/// The value of `context.session_storage` that keeps sessions out of the workspace.
pub const USER_STATE: &str = "$STATE";

section! {
    /// A harness: which model runs, which tools it gets and what it may do.
    Spec {
        /// Shown in the picker and in run records. Required, unless a parent has one.
        name: String,
        /// Not acted on. Every file is read as version 1 of this format.
        version: u32 = 1,
        /// Shown in the picker.
        description: String,
        /// `no_tool` offers no tools and no MCP servers. `decision` refuses to run.
        flavor: Flavor = Flavor::Coding,
        /// What runs the loop, and the MCP servers.
        runtime: Runtime,
        /// Which model answers, and how it is called.
        model_policy: ModelPolicy,
        /// What the agent may do, and when it must ask. A refusal names the key that caused it. See
        /// docs/approvals.md and docs/safety.md.
        execution_policy: ExecutionPolicy,
        /// The first agent answers, unless the workflow says otherwise. See docs/workflows.md.
        agents: Vec<Agent>,
        /// How the agents share a turn. See docs/workflows.md.
        workflow: Workflow,
        /// What the model is told, and where sessions are kept. Paths start at the workspace, or at
        /// `~`.
        context: Context,
        /// Commands that must pass before a turn that changed files may end. See docs/checks.md.
        checks: Checks,
        /// Commands that run at fixed points of a turn, with JSON on stdin. See docs/checks.md.
        hooks: Hooks,
        /// The most that one turn may use, all its agents together. See docs/checks.md.
        budget: Budget,
        /// Help for a model that works unattended. See docs/checks.md.
        guidance: Guidance,
        /// Not acted on. Events always go to the session's log, and only there.
        observability: Observability,
        /// Limits for the `agent` tool. See docs/workflows.md.
        recursion: Recursion,
        /// Not acted on. With `enabled: true` the spec refuses to run.
        remote_harness: RemoteHarness,
        /// Not acted on. Many MCP tools go behind a search by themselves.
        tool_discovery: ToolDiscovery,
        /// Not acted on.
        optimization: Optimization,
        /// Not acted on. Enabled in `enforce` mode, the spec refuses to run.
        systemone: SystemOne,
        /// Labels of your own.
        metadata: FreeForm,
    }
}

words! {
    Flavor {
        Coding = "coding",
        NoTool = "no_tool" | "notool" | "none" | "model_only",
        Decision = "decision",
    }
}

section! {
    Runtime {
        /// `builtin`, or `pipy`, which is the same. `rlm` offers only the `python` tool, unless the
        /// agent lists its tools. An external harness is `acp`, `a2a`, `uhp`, `tau` or a runtime's id:
        /// see docs/connectors.md. Any other refuses to run.
        backend: String = "builtin".into(),
        /// Not acted on.
        fallback_backends: Vec<String>,
        /// Settings of the backend.
        config: RuntimeConfig,
    }
}

section! {
    RuntimeConfig {
        /// MCP servers by id. They replace those of the same id in the `mcp.json` files. See
        /// docs/mcp.md.
        mcp_servers: BTreeMap<String, McpServer>,
        /// `false` reads no `mcp.json`. A path reads only that file.
        mcp_config: McpFiles,
        /// For `acp`: an id from `superqode agents list`. For `uhp` and `antigravity-managed`: the
        /// server's own id for a harness or an agent.
        agent: String,
        /// The program of an external harness and its arguments, in place of the usual ones.
        command: Vec<String>,
        /// For `a2a` and `uhp`: where the agent is.
        url: String,
        /// The external harness's own name for the model that it should use.
        model: String,
        /// What an external harness pays with. `own`: its login, and the keys that it is known to
        /// read. `subscription`: its login alone. `model`: the session's model and its key.
        credentials: Credentials = Credentials::Own,
        /// Variables for its process. `${NAME}` is filled in, and can pass a provider's key.
        env: BTreeMap<String, String>,
        /// More variables from which it reads a key. The key store fills those that are not set.
        key_env: Vec<String>,
        /// Variables that its process does not get.
        strip_env: Vec<String>,
        /// Its own files and folders, which it can still read and write in our sandbox.
        writable: Vec<String>,
        /// Seconds that one call of the `python` tool may compute.
        python_timeout: u32 = 120,
        /// How many bytes of its output the model is shown.
        max_output_chars: u32 = 30_000,
        /// How many prompts its code may send to the model in one turn.
        subcall_max_calls: u32 = 64,
        /// How many of them are sent at once.
        subcall_max_concurrency: u32 = 4,
        #[serde(flatten)]
        other: FreeForm,
    }
}

section! {
    Agent {
        /// Required, and unique in the spec.
        id: String,
        /// One line on what it is for. It follows the built-in prompt.
        role: String,
        /// Its own instructions. They follow the built-in prompt and the role.
        system_prompt: String,
        /// Tools by name, an MCP server by its id, or one of its tools as `mcp_SERVER_TOOL`. Empty:
        /// all. With a list, the only other MCP servers are those that the spec declares. See
        /// docs/tools.md.
        tools: Vec<String>,
        /// `provider/model`, or a bare id on the session's provider. Without it: the session's.
        model: Option<String>,
        /// Model requests in one turn. The lower of this and the model policy's applies.
        max_iterations: Option<u32>,
        /// The ids of the agents that it may give a task to.
        delegates_to: Vec<String>,
        /// The skills that it is offered. Empty: all.
        skills: Vec<String>,
        /// Not acted on. Answers are free text.
        output_schema: FreeForm,
        /// Not acted on.
        config: FreeForm,
    }
}

section! {
    Context {
        /// Files for the system prompt, after `AGENTS.md`. Empty: `CLAUDE.md` where there is no
        /// `AGENTS.md`, and `SUPERQODE.md`.
        instruction_files: Vec<String>,
        /// Where the skills are.
        skills_dir: String = ".agents/skills".into(),
        /// Not acted on.
        roles_dir: String = ".agents/roles".into(),
        /// A folder, or `$STATE` for your state folder.
        session_storage: String = ".superqode/sessions".into(),
        /// How much of a prompt `harness runs` shows. The session's log always has all of it.
        prompt_persistence: PromptPersistence = PromptPersistence::Preview,
        /// What happens when the context fills.
        compaction: Compaction,
        /// Notes that the agent adds to, and that every session reads. See docs/tools.md.
        memory: Memory,
    }
}

section! {
    /// Notes that the agent adds to, and that every session reads.
    Memory {
        /// `false`: neither read nor written. `true`: `remember` is offered even beside a list of tools.
        enabled: Option<bool>,
        /// The Markdown file, from the workspace.
        file: String = ".agents/memory.md".into(),
        #[serde(flatten)]
        other: FreeForm,
    }
}

section! {
    Compaction {
        /// Whether it is compacted without `/compact`.
        enabled: bool = true,
        #[serde(flatten)]
        other: FreeForm,
    }
}

impl Spec {
    /// The agent that runs.
    pub fn agent(&self) -> Option<&Agent> {
        self.agents.first()
    }

    pub fn memory_file(&self) -> Option<&str> {
        let memory = &self.context.memory;
        (memory.enabled != Some(false)).then_some(&memory.file)
    }

    /// Whether our own loop runs this spec.
    pub fn is_native(&self) -> bool {
        ["builtin", "pipy", "rlm"].iter().any(|name| same_word(name, &self.runtime.backend))
    }

    /// Where sessions are kept. `None`: in the user's state folder.
    pub fn session_folder(&self, workspace: &Path, home: Option<&Path>) -> Option<PathBuf> {
        let folder = &self.context.session_storage;
        (folder != USER_STATE).then(|| expand_path(folder, workspace, home))
    }
}
