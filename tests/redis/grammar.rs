//! Random commands, from the rules in `grammar.txt`.

use std::collections::HashMap;

use fastrand::Rng;
use rungdb::Bytes;

use crate::{Words, split};

pub struct Grammar {
    rules: HashMap<Vec<u8>, Vec<Words>>,
}

impl Grammar {
    pub fn read() -> Self {
        let text = include_str!("grammar.txt").replace("\n    ", " ");
        let mut rules = HashMap::new();
        for rule in text.lines().filter(|line| line.starts_with('$')) {
            let words = split(rule);
            let choices = words[2..].split(|word| word == "|").map(<[_]>::to_vec);
            rules.insert(words[0].to_vec(), choices.collect());
        }
        Self { rules }
    }

    /// The name of a rule that yields commands of a few kinds.
    pub fn theme(&self, rng: &mut Rng) -> Bytes {
        rng.choice(&self.rules[&b"$theme"[..]]).unwrap()[0].clone()
    }

    /// Whether any rule has this word.
    pub fn mentions(&self, name: &str) -> bool {
        self.rules.values().flatten().flatten().any(|word| word == name)
    }

    fn expand(&self, word: &Bytes, rng: &mut Rng, out: &mut Words) {
        let (name, times) = match &**word {
            [b'$', .., b'?'] => (&word[..word.len() - 1], rng.usize(..2)),
            [b'$', .., b'*'] => (&word[..word.len() - 1], rng.usize(..4)),
            [b'$', .., b'+'] => (&word[..word.len() - 1], rng.usize(1..4)),
            [b'$', .., b'!'] => (&word[..word.len() - 1], rng.usize(1..400)),
            [b'$', _, ..] => (&**word, 1),
            _ => return out.push(word.clone()),
        };
        for _ in 0..times {
            if name == b"$number" {
                out.push(rng.u16(..600).to_string().into());
            } else if name == b"$element" {
                out.push(rng.u32(..).to_string().into());
            } else if name == b"$longitude" {
                let east = [13.0 + rng.f64(), 180.0 - rng.f64(), rng.f64() * 180.0][rng.usize(..3)];
                out.push((if rng.bool() { east } else { -east }).to_string().into());
            } else if name == b"$latitude" {
                let north = [38.0 + rng.f64(), 85.05 - rng.f64(), rng.f64() * 170.0 - 85.0];
                out.push(north[rng.usize(..3)].to_string().into());
            } else if name == b"$long" {
                out.push(Vec::from_iter((0..rng.usize(..9000)).map(|_| rng.u8(..))).into());
            } else {
                let choices = self.rules.get(name).unwrap_or_else(|| panic!("no rule for {word}"));
                rng.choice(choices).unwrap().iter().for_each(|word| self.expand(word, rng, out));
            }
        }
    }

    /// A command of the theme. One in five is then garbled.
    pub fn command(&self, theme: &Bytes, rng: &mut Rng) -> Words {
        let mut words = Words::new();
        self.expand(theme, rng, &mut words);
        while words.len() > 1 && rng.u8(..5) == 0 {
            let (at, other) = (rng.usize(1..words.len()), rng.usize(1..words.len()));
            let mut odd = Words::new();
            self.expand(&"$odd".into(), rng, &mut odd);
            match rng.u8(..6) {
                0 => _ = words.remove(at),
                1 => words.swap(at, other),
                2 => words.push(words[at].clone()),
                3 => words.append(&mut odd),
                _ => _ = words.splice(at..=at, odd),
            }
        }
        words
    }
}
