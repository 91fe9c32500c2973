//! The names by which a model, a rule or another agent knows an MCP tool.

/// Ours, before it is made safe.
pub fn mcp_name(server: &str, tool: &str) -> String {
    format!("mcp_{server}_{tool}")
}

/// As Claude Code calls it. With an empty `tool`, the start of each of the server's names.
pub fn claudes_mcp_name(server: &str, tool: &str) -> String {
    safe_name(&format!("mcp__{server}__{tool}"))
}

/// The ways in which a spec may write it, besides the name that our model sees.
pub fn mcp_spellings(server: &str, tool: &str) -> [String; 3] {
    [claudes_mcp_name(server, tool), format!("mcp__{server}__{tool}"), mcp_name(server, tool)]
}

/// In the characters that every provider accepts. Claude Code replaces each UTF-16 unit.
pub fn safe_name(name: &str) -> String {
    let kept =
        |unit| u8::try_from(unit).ok().filter(|it| it.is_ascii_alphanumeric() || *it == b'-');
    name.encode_utf16().map(|unit| kept(unit).map_or('_', char::from)).collect()
}
