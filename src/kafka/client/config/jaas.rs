//! The JAAS line in which Java clients keep their login, `MODULE required name="value" ...;`, and the file of such
//! lines in sections: `KafkaClient { ... };`

use std::collections::BTreeMap;

use super::{ConfigError, ConfigResult};

#[derive(Default)]
pub(super) struct Jaas {
    pub module: String,
    pub options: BTreeMap<String, String>,
}

#[derive(PartialEq)]
enum Token {
    Word(String),
    Equals,
    End,
    Open,
    Close,
}

pub(super) fn parse(line: &str) -> ConfigResult<Jaas> {
    module(&tokens(line, false)?)
}

/// The modules of the section `KafkaClient`. `None` where the file has no such section.
pub(super) fn parse_file(text: &str) -> ConfigResult<Option<Vec<Jaas>>> {
    let tokens = tokens(text, true)?;
    for section in tokens.split_inclusive(|token| *token == Token::Close) {
        match section.strip_prefix(&[Token::End]).unwrap_or(section) {
            [] => {}
            [Token::Word(name), Token::Open, modules @ .., Token::Close] if name == "KafkaClient" => {
                let modules = modules.split(|token| *token == Token::End).filter(|tokens| !tokens.is_empty());
                return modules.map(module).collect::<Result<_, _>>().map(Some);
            }
            [Token::Word(_), Token::Open, .., Token::Close] => {}
            _ => return Err(ConfigError::Jaas("is not made of sections such as KafkaClient { ... };")),
        }
    }
    Ok(None)
}

fn module(tokens: &[Token]) -> ConfigResult<Jaas> {
    const FLAGS: [&str; 4] = ["required", "requisite", "sufficient", "optional"];
    let [Token::Word(module), Token::Word(flag), rest @ ..] = tokens else {
        return Err(ConfigError::Jaas("does not start with a login module and the word required"));
    };
    if !FLAGS.iter().any(|known| known.eq_ignore_ascii_case(flag)) {
        return Err(ConfigError::Jaas("lacks the word required after its login module"));
    }
    let mut jaas = Jaas { module: module.clone(), options: BTreeMap::new() };
    let mut rest = rest;
    while let [Token::Word(name), Token::Equals, Token::Word(value), after @ ..] = rest {
        jaas.options.insert(name.clone(), value.clone());
        rest = after;
    }
    match rest {
        [] | [Token::End] => Ok(jaas),
        [Token::End, ..] => Err(ConfigError::Jaas("goes on after its semicolon")),
        _ => Err(ConfigError::Jaas("has an option that is not name=\"value\"")),
    }
}

/// In a single line a brace is part of a word, as in `${env:NAME}`.
fn tokens(line: &str, has_sections: bool) -> ConfigResult<Vec<Token>> {
    let mut tokens = Vec::new();
    let mut rest = line.trim_start();
    while let Some(first) = rest.chars().next() {
        let (token, after) = match first {
            '=' => (Some(Token::Equals), &rest[1..]),
            ';' => (Some(Token::End), &rest[1..]),
            '{' if has_sections => (Some(Token::Open), &rest[1..]),
            '}' if has_sections => (Some(Token::Close), &rest[1..]),
            '"' | '\'' => {
                let (word, after) =
                    quoted(&rest[1..], first).ok_or(ConfigError::Jaas("has an unclosed quote"))?;
                (Some(Token::Word(word)), after)
            }
            '/' if rest.starts_with("//") => (None, rest.split_once('\n').map_or("", |(_, after)| after)),
            '/' if rest.starts_with("/*") => {
                (None, rest[2..].split_once("*/").map_or("", |(_, after)| after))
            }
            _ => {
                let ends = if has_sections { "=;\"'{}" } else { "=;\"'" };
                let end = rest.find(|c: char| c.is_whitespace() || ends.contains(c)).unwrap_or(rest.len());
                (Some(Token::Word(rest[..end].to_owned())), &rest[end..])
            }
        };
        tokens.extend(token);
        rest = after.trim_start();
    }
    Ok(tokens)
}

/// The text up to the closing quote, and what follows it.
fn quoted(text: &str, quote: char) -> Option<(String, &str)> {
    let mut word = String::new();
    let mut chars = text.chars();
    loop {
        word.push(match chars.next()? {
            c if c == quote => return Some((word, chars.as_str())),
            '\\' => match chars.next()? {
                'a' => '\x07',
                'b' => '\x08',
                'f' => '\x0c',
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                'v' => '\x0b',
                other => other,
            },
            c => c,
        });
    }
}
