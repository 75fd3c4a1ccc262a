//! References in a setting that `sh` runs. Their values travel in the environment: in the line itself, `ps`
//! would show them, and the shell would take a quote in a password for syntax.

use std::process::Command;

use super::properties::Properties;
use super::{ConfigResult, Secret};

/// A line for `sh`, which may hold a secret of its own, and the variables that it refers to.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct ShellLine {
    line: Secret,
    variables: Vec<(String, Secret)>,
}

impl ShellLine {
    pub(super) fn new(properties: &Properties, key: &str, line: &str) -> ConfigResult<Self> {
        let mut variables = Vec::new();
        let line = properties.substitute(key, line, |before, reference, value| {
            if is_whole(line, reference) {
                return value;
            }
            let name = format!("CLEANPOINT_REFERENCE_{}", variables.len());
            let expansion = expansion(before, &name);
            variables.push((name, Secret(value)));
            expansion
        })?;
        Ok(Self { line: Secret(line), variables })
    }

    pub(super) fn command(&self) -> Command {
        let mut command = Command::new("sh");
        command.args(["-c", r#"eval "$CLEANPOINT_LINE""#]).env("CLEANPOINT_LINE", self.line.expose());
        command.envs(self.variables.iter().map(|(name, value)| (name, value.expose())));
        command
    }

    /// For an image that has no shell. `None` unless the line is only words, after any `NAME=value`.
    pub(super) fn without_shell(&self) -> Option<Command> {
        // No line holds a NUL, so it marks the place of a reference until the words are apart.
        let marks = || {
            self.variables.iter().map(|(name, value)| (format!("${{{name}}}"), format!("\0{name}\0"), value))
        };
        let line = marks()
            .fold(self.line.expose().to_owned(), |line, (written, mark, _)| line.replace(&written, &mark));
        let fill = |word: &str| {
            marks().fold(word.to_owned(), |word, (_, mark, value)| word.replace(&mark, value.expose()))
        };
        let words = shlex::split(&line).filter(|_| !has_syntax(&line))?;
        let is_name =
            |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let variables: Vec<_> =
            words.iter().map_while(|word| word.split_once('=').filter(|(name, _)| is_name(name))).collect();
        let (program, arguments) = words[variables.len()..].split_first()?;
        let mut command = Command::new(fill(program));
        command
            .args(arguments.iter().map(|word| fill(word)))
            .envs(variables.iter().map(|(name, value)| (name, fill(value))));
        Some(command)
    }
}

/// Whether a shell would do more with the line than split it and take off its quotes.
fn has_syntax(line: &str) -> bool {
    let (mut quote, mut chars) = (None, line.chars());
    while let Some(c) = chars.next() {
        match (quote, c) {
            (Some(open), _) if c == open => quote = None,
            (Some('\''), _) => {}
            (_, '\\') => _ = chars.next(),
            (_, '$' | '`') | (None, '|' | '&' | ';' | '<' | '>' | '(' | ')' | '\n') => return true,
            (None, '\'' | '"') => quote = Some(c),
            _ => {}
        }
    }
    false
}

/// For a line that librdkafka runs, whose shell can only inherit the environment as it is.
pub(super) fn inheriting(properties: &Properties, key: &str, line: &str) -> ConfigResult<String> {
    properties.substitute(key, line, |before, reference, value| match reference.strip_prefix("env:") {
        Some(name) if !is_whole(line, reference) => expansion(before, name),
        _ => value,
    })
}

/// A line that is one reference gets its whole command from there.
fn is_whole(line: &str, reference: &str) -> bool {
    line.len() == "${}".len() + reference.len()
}

/// What expands to a variable after the text `before`. Single quotes have to be left for that.
fn expansion(before: &str, name: &str) -> String {
    // The quotes and parentheses that are open, innermost last.
    let mut open = Vec::new();
    let mut chars = before.chars().peekable();
    while let Some(c) = chars.next() {
        match (open.last().copied(), c) {
            (Some('\''), '\'') | (Some('"'), '"') | (Some('('), ')') | (Some('`'), '`') => _ = open.pop(),
            (Some('\''), _) => {}
            (_, '\\') => _ = chars.next(),
            (Some('"'), '$') => open.extend(chars.next_if_eq(&'(')),
            (_, '"' | '`') | (None | Some('(' | '`'), '\'' | '(') => open.push(c),
            _ => {}
        }
    }
    if open.last() == Some(&'\'') { format!(r#"'"${{{name}}}"'"#) } else { format!("${{{name}}}") }
}
