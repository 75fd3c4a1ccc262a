//! What the URL asks for. All of the page's state is here, so a link shows its reader the same view.

use strum::{IntoStaticStr, VariantArray};

use crate::diagnose::Verdict;

#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Query {
    pub topic: Option<String>,
    /// Words, each of which must be part of a topic's name or of one of its finding codes.
    pub filter: String,
    pub verdict: Option<Verdict>,
    pub sort: Option<Sort>,
    /// From 0. The URL counts from 1.
    pub page: usize,
    pub is_paused: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "kebab-case", const_into_str)]
pub(super) enum Sort {
    Problems,
    Name,
    Size,
    Waste,
    /// Of the waste, over its trend.
    Growth,
    Superseded,
    Tombstones,
}

impl Query {
    /// What is not understood is left out, so a mangled link still shows the topics.
    pub fn parse(text: &str) -> Self {
        let mut query = Self::default();
        for (name, value) in form_urlencoded::parse(text.as_bytes()) {
            match &*name {
                "topic" => query.topic = Some(value.trim().to_owned()).filter(|name| !name.is_empty()),
                "filter" => query.filter = value.into_owned(),
                "verdict" => query.verdict = named(&value),
                "sort" => query.sort = named(&value),
                "page" => query.page = value.parse().unwrap_or(1_usize).saturating_sub(1),
                "refresh" => query.is_paused = value == "off",
                _ => {}
            }
        }
        query
    }

    /// The link is relative, so it works behind a proxy that adds a path.
    pub fn link(&self) -> String {
        let pairs = [
            ("topic", self.topic.clone()),
            ("filter", Some(self.filter.clone()).filter(|filter| !filter.is_empty())),
            ("verdict", self.verdict.map(|verdict| verdict.into_str().to_owned())),
            ("sort", self.sort.map(|sort| sort.into_str().to_owned())),
            ("page", (self.page > 0).then(|| (self.page + 1).to_string())),
            ("refresh", self.is_paused.then(|| "off".to_owned())),
        ];
        let given = pairs.into_iter().filter_map(|(name, value)| Some((name, value?)));
        match form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish() {
            text if text.is_empty() => "./".to_owned(),
            text => format!("?{text}"),
        }
    }

    pub fn link_to_topic(&self, name: &str) -> String {
        Self { topic: Some(name.to_owned()), ..self.clone() }.link()
    }

    pub fn link_to_list(&self) -> String {
        Self { topic: None, ..self.clone() }.link()
    }

    pub fn link_to_all(&self) -> String {
        Self { is_paused: self.is_paused, ..Self::default() }.link()
    }

    pub fn link_to_pause_or_resume(&self) -> String {
        Self { is_paused: !self.is_paused, ..self.clone() }.link()
    }
}

fn named<T: VariantArray + Copy + Into<&'static str>>(name: &str) -> Option<T> {
    T::VARIANTS.iter().copied().find(|variant| (*variant).into() == name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_reads_back_as_the_query_that_made_it() {
        let text = "?topic=a%26b&filter=x+%C3%A9&verdict=problem&sort=waste&page=3&refresh=off";
        let query = Query::parse(&text[1..]);
        assert_eq!((query.topic.as_deref(), &*query.filter, query.page), (Some("a&b"), "x é", 2));
        assert_eq!(query.link(), text);
    }

    #[test]
    fn nonsense_is_left_out() {
        assert_eq!(Query::parse("topic=&sort=up&verdict=%ff&page=-1&x&&="), Query::default());
    }
}
