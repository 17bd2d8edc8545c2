//! How a registry says that it wants to be authenticated: the `WWW-Authenticate` header.

use std::collections::HashMap;

#[derive(Clone, Debug, PartialEq)]
pub enum Challenge {
    Basic,
    Bearer { realm: String, service: Option<String>, scope: Option<String> },
}

impl Challenge {
    /// The best of the challenges in `headers` that we can answer.
    pub fn choose<'a>(headers: impl Iterator<Item = &'a str>) -> Option<Self> {
        let offered =
            headers.flat_map(parse).filter_map(|(scheme, mut parameters)| match &*scheme {
                "basic" => Some(Self::Basic),
                "bearer" => Some(Self::Bearer {
                    realm: parameters.remove("realm")?,
                    service: parameters.remove("service"),
                    scope: parameters.remove("scope"),
                }),
                _ => None,
            });
        offered.min_by_key(|challenge| *challenge == Self::Basic)
    }
}

/// Commas part both challenges and their parameters; a challenge starts with a bare word.
fn parse(header: &str) -> Vec<(String, HashMap<String, String>)> {
    let mut challenges: Vec<(String, HashMap<_, _>)> = Vec::new();
    for item in split_unquoting(header) {
        let (before, value) = item.split_once('=').map_or((&*item, None), |(a, b)| (a, Some(b)));
        let mut words: Vec<String> = before.split_whitespace().map(str::to_lowercase).collect();
        let parameter = value.and_then(|value| Some((words.pop()?, value.trim().to_owned())));

        challenges.extend(words.into_iter().next().map(|scheme| (scheme, HashMap::new())));
        if let Some((_, parameters)) = challenges.last_mut() {
            parameters.extend(parameter);
        }
    }
    challenges
}

fn split_unquoting(header: &str) -> Vec<String> {
    let (mut items, mut item) = (Vec::new(), String::new());
    let mut quoted = false;
    let mut characters = header.chars();
    while let Some(character) = characters.next() {
        match character {
            '"' => quoted = !quoted,
            '\\' if quoted => item.extend(characters.next()),
            ',' if !quoted => items.push(std::mem::take(&mut item)),
            _ => item.push(character),
        }
    }
    items.push(item);
    items
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_is_preferred_and_commas_in_quotes_stay() {
        let header = r#"Basic realm="a, b", BEARER Realm="https://a.test/t?x=1",service=r.test , scope="repository:a:pull,push""#;
        let expected = Challenge::Bearer {
            realm: "https://a.test/t?x=1".into(),
            service: Some("r.test".into()),
            scope: Some("repository:a:pull,push".into()),
        };
        assert_eq!(Challenge::choose([header].into_iter()), Some(expected));
        assert_eq!(Challenge::choose(["Negotiate", "basic"].into_iter()), Some(Challenge::Basic));
        assert_eq!(Challenge::choose(["Bearer", "", "=,\""].into_iter()), None);
    }
}
