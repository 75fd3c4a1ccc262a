//! One spelling for each JSON document: members sorted, no spacing, escapes and numbers normalised.
//!
//! `serde_json::Value` would round large numbers to the nearest float, and so call different ids equal.

use std::io::Write;

/// The deepest nesting that is compared as JSON.
pub(crate) const DEEPEST: usize = 128;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum NotJson {
    Syntax,
    TooDeep,
}

/// Replaces the contents of `out`. The result is for comparing, not for reading.
pub(crate) fn write(json: &[u8], out: &mut Vec<u8>) -> Result<(), NotJson> {
    out.clear();
    let mut parser = Parser { rest: json, out };
    parser.value(0)?;
    if parser.rest.trim_ascii().is_empty() { Ok(()) } else { Err(NotJson::Syntax) }
}

struct Parser<'a> {
    rest: &'a [u8],
    out: &'a mut Vec<u8>,
}

impl<'a> Parser<'a> {
    fn value(&mut self, depth: usize) -> Result<(), NotJson> {
        self.rest = self.rest.trim_ascii_start();
        match self.rest.first() {
            Some(b'{' | b'[') if depth == DEEPEST => Err(NotJson::TooDeep),
            Some(b'{') => self.object(depth + 1),
            Some(b'[') => self.array(depth + 1),
            Some(b'"') => self.string().ok_or(NotJson::Syntax),
            Some(b'-' | b'0'..=b'9') => self.number().ok_or(NotJson::Syntax),
            _ => self.word().ok_or(NotJson::Syntax),
        }
    }

    /// Copies the next character if it is this one.
    fn copy(&mut self, wanted: u8) -> bool {
        let Some(rest) = self.rest.trim_ascii_start().strip_prefix(&[wanted]) else { return false };
        self.rest = rest;
        self.out.push(wanted);
        true
    }

    fn require(&mut self, wanted: u8) -> Result<(), NotJson> {
        if self.copy(wanted) { Ok(()) } else { Err(NotJson::Syntax) }
    }

    fn array(&mut self, depth: usize) -> Result<(), NotJson> {
        self.require(b'[')?;
        if self.copy(b']') {
            return Ok(());
        }
        loop {
            self.value(depth)?;
            if !self.copy(b',') {
                return self.require(b']');
            }
        }
    }

    fn object(&mut self, depth: usize) -> Result<(), NotJson> {
        self.require(b'{')?;
        if self.copy(b'}') {
            return Ok(());
        }
        let (start, mut members) = (self.out.len(), Vec::new());
        loop {
            let member = self.out.len();
            self.rest = self.rest.trim_ascii_start();
            self.string().ok_or(NotJson::Syntax)?;
            let name = member..self.out.len();
            self.require(b':')?;
            self.value(depth)?;
            members.push((name, member..self.out.len()));
            if !self.copy(b',') {
                break;
            }
        }
        // The sort is stable, since the order of repeated names decides which of them a reader keeps.
        members.sort_by_key(|(name, _)| &self.out[name.clone()]);
        let end = self.out.len();
        for (_, member) in members {
            self.out.extend_from_within(member);
            self.out.push(b',');
        }
        self.out.pop();
        self.out.drain(start..end);
        self.require(b'}')
    }

    fn string(&mut self) -> Option<()> {
        self.rest.strip_prefix(b"\"")?;
        let (mut end, mut escaped) = (1, false);
        loop {
            end += memchr::memchr2(b'"', b'\\', self.rest.get(end..)?)?;
            if self.rest[end] == b'"' {
                break;
            }
            (end, escaped) = (end + 2, true);
        }
        let quoted = self.rest.split_off(..=end)?;
        if escaped {
            serde_json::to_writer(&mut *self.out, &serde_json::from_slice::<String>(quoted).ok()?).ok()
        } else {
            self.out.extend_from_slice(quoted);
            quoted.iter().all(|byte| *byte >= b' ').then_some(())
        }
    }

    /// Written as its significant digits and a power of ten, so `1.50`, `15e-1` and `1.5` agree exactly.
    fn number(&mut self) -> Option<()> {
        let negative = self.skip(b"-").is_some();
        let whole = self.digits().filter(|digits| digits.len() == 1 || digits[0] != b'0')?;
        let fraction = if self.skip(b".").is_some() { self.digits()? } else { &[] };
        let mut power = -(fraction.len() as i64);
        if self.skip(b"eE").is_some() {
            let sign = if self.skip(b"+-") == Some(b'-') { -1 } else { 1 };
            power += sign * i64::from(str::from_utf8(self.digits()?).ok()?.parse::<u32>().ok()?);
        }
        let digits = whole.iter().chain(fraction);
        if digits.clone().all(|digit| *digit == b'0') {
            self.out.push(b'0');
            return Some(());
        }
        self.out.extend(negative.then_some(b'-'));
        self.out.extend(digits.skip_while(|digit| **digit == b'0'));
        while self.out.pop_if(|digit| *digit == b'0').is_some() {
            power += 1;
        }
        if power == 0 { Some(()) } else { write!(self.out, "e{power}").ok() }
    }

    fn skip(&mut self, any_of: &[u8]) -> Option<u8> {
        let (first, rest) = self.rest.split_first().filter(|(first, _)| any_of.contains(first))?;
        self.rest = rest;
        Some(*first)
    }

    fn digits(&mut self) -> Option<&'a [u8]> {
        let length = self.rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
        self.rest.split_off(..length).filter(|digits| !digits.is_empty())
    }

    fn word(&mut self) -> Option<()> {
        let word = [&b"true"[..], b"false", b"null"].into_iter().find(|word| self.rest.starts_with(word))?;
        self.out.extend_from_slice(self.rest.split_off(..word.len())?);
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn canonical(json: &str) -> Result<Vec<u8>, NotJson> {
        let mut out = Vec::new();
        write(json.as_bytes(), &mut out).map(|()| out)
    }

    #[test]
    fn spellings_of_one_document_agree() {
        for (a, b) in [
            (r#"{"a":1,"b":{"y":[1,2],"x":null}}"#, "{ \"b\": {\"x\": null, \"y\": [1, 2]},\n \"a\": 1 } "),
            (r#""é/\n""#, r#""\u00e9\/\u000a""#),
            ("[1.50, 100, 0, 0.001]", "[15e-1, 1E+2, -0.0, 1e-3]"),
            ("[{}, []]", "[{ },[ ]]"),
        ] {
            assert_eq!(canonical(a).unwrap(), canonical(b).unwrap(), "{a}");
        }
    }

    #[test]
    fn different_documents_differ() {
        for (a, b) in [
            ("9007199254740993", "9007199254740992"),
            ("10", "1"),
            ("-1", "1"),
            ("1", r#""1""#),
            ("[1,2]", "[2,1]"),
            (r#"{"a":null}"#, "{}"),
            (r#"{"a":1,"a":2}"#, r#"{"a":2,"a":1}"#),
            (r#""a b""#, r#""ab""#),
        ] {
            assert_ne!(canonical(a).unwrap(), canonical(b).unwrap(), "{a}");
        }
    }

    #[test]
    fn it_accepts_what_serde_json_accepts() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut accepted = 0;
        for _ in 0..20_000 {
            let mut json = br#"{"k": [10, -2.5e1, "a\"b", true], "j": {"n": null}}"#.to_vec();
            let at = random.usize(..json.len());
            match random.u8(..3) {
                0 => json[at] = *random.choice(br#"{}[]",:\-.e0 x"#).unwrap(),
                1 => json.truncate(at),
                _ => drop(json.remove(at)),
            }
            let theirs = serde_json::from_slice::<serde_json::Value>(&json).is_ok();
            assert_eq!(write(&json, &mut Vec::new()).is_ok(), theirs, "{}", json.escape_ascii());
            accepted += usize::from(theirs);
        }
        assert!(accepted > 1_000);
    }

    #[test]
    fn nesting_is_bounded() {
        assert!(canonical(&("[".repeat(DEEPEST) + &"]".repeat(DEEPEST))).is_ok());
        assert_eq!(canonical(&"[".repeat(1_000_000)), Err(NotJson::TooDeep));
    }
}
