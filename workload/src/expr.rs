//! Integer expressions over axes: `+ - * / %`, brackets, `min`, `max` and `ceil_div`, and C's
//! comparisons and logic, which give 1 or 0.

use std::collections::BTreeSet;

use super::{Point, suggestion};

/// The longest expression, which also bounds how deeply one nests.
const MAX_LENGTH: usize = 1000;

#[derive(Clone, Debug, PartialEq)]
pub enum Expr {
    Number(i64),
    Axis(String),
    Apply(Operator, Box<[Expr; 2]>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Min,
    Max,
    CeilDiv,
    /// True where the left side is less than, equal to or greater than the right.
    Compare([bool; 3]),
    And,
    Or,
}

impl Expr {
    pub fn parse(text: &str) -> Result<Self, String> {
        if text.len() > MAX_LENGTH {
            return Err(format!("an expression may have at most {MAX_LENGTH} characters"));
        }
        let mut parser = Parser { rest: text };
        let parsed = parser.either().and_then(|expr| match parser.rest.trim() {
            "" => Ok(expr),
            _ => Err(parser.expected("an operator (+ - * / % == != < <= > >= && ||)")),
        });
        parsed.map_err(|why| format!("`{text}` is not an integer expression: {why}"))
    }

    pub fn value(&self, point: &Point) -> Result<i64, String> {
        let (operator, [left, right]) = match self {
            Self::Number(number) => return Ok(*number),
            Self::Axis(name) => {
                return point.get(name).copied().ok_or_else(|| {
                    format!("no axis `{name}`; {}", suggestion(name, point.keys().map(|k| &**k)))
                });
            }
            Self::Apply(operator, operands) => (operator, &**operands),
        };
        let left = left.value(point)?;
        // As in C, so that the left side can guard a division on the right.
        if matches!((operator, left != 0), (Operator::And, false) | (Operator::Or, true)) {
            return Ok((left != 0).into());
        }
        let right = right.value(point)?;
        let value = match operator {
            Operator::And | Operator::Or => Some((right != 0).into()),
            Operator::Compare(holds) => Some(holds[(left.cmp(&right) as i8 + 1) as usize].into()),
            Operator::Add => left.checked_add(right),
            Operator::Subtract => left.checked_sub(right),
            Operator::Multiply => left.checked_mul(right),
            Operator::Min => Some(left.min(right)),
            Operator::Max => Some(left.max(right)),
            _ if right == 0 => return Err("division by zero".into()),
            Operator::Divide => left.checked_div(right),
            Operator::Remainder => left.checked_rem(right),
            Operator::CeilDiv => left.checked_div(right).map(|quotient| {
                quotient + i64::from(left % right != 0 && (left < 0) == (right < 0))
            }),
        };
        value.ok_or_else(|| "the value overflows 64 bits; make it smaller".into())
    }

    pub fn add_axes_to<'a>(&'a self, names: &mut BTreeSet<&'a str>) {
        match self {
            Self::Number(_) => {}
            Self::Axis(name) => drop(names.insert(name)),
            Self::Apply(_, operands) => operands.iter().for_each(|expr| expr.add_axes_to(names)),
        }
    }
}

/// Whether a name can stand in an expression, and in C and WGSL.
pub fn is_identifier(name: &str) -> bool {
    name.chars().all(is_word) && name.starts_with(|c: char| !c.is_ascii_digit())
}

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

struct Parser<'a> {
    rest: &'a str,
}

type Parsed = Result<Expr, String>;

/// A longer symbol comes before any that it starts with.
const COMPARISONS: [(&str, [bool; 3]); 6] = [
    ("<=", [true, true, false]),
    (">=", [false, true, true]),
    ("==", [false, true, false]),
    ("!=", [true, false, true]),
    ("<", [true, false, false]),
    (">", [false, false, true]),
];

impl Parser<'_> {
    fn take(&mut self, symbol: &str) -> bool {
        let after = self.rest.trim_start().strip_prefix(symbol);
        after.inspect(|after| self.rest = after).is_some()
    }

    fn require(&mut self, symbol: &str) -> Result<(), String> {
        if self.take(symbol) { Ok(()) } else { Err(self.expected(&format!("`{symbol}`"))) }
    }

    fn expected(&self, what: &str) -> String {
        match self.rest.trim() {
            "" => format!("expected {what} at its end"),
            rest => format!("expected {what} at `{rest}`"),
        }
    }

    fn chain(
        &mut self,
        operators: &[(&str, Operator)],
        operand: fn(&mut Self) -> Parsed,
    ) -> Parsed {
        let mut left = operand(self)?;
        while let Some(&(_, operator)) = operators.iter().find(|(symbol, _)| self.take(symbol)) {
            left = Expr::Apply(operator, Box::new([left, operand(self)?]));
        }
        Ok(left)
    }

    fn either(&mut self) -> Parsed {
        self.chain(&[("||", Operator::Or)], Self::both)
    }

    fn both(&mut self) -> Parsed {
        self.chain(&[("&&", Operator::And)], Self::comparison)
    }

    fn comparison(&mut self) -> Parsed {
        let (left, mut operators) = (self.sum()?, COMPARISONS.into_iter());
        let Some((_, holds)) = operators.find(|(symbol, _)| self.take(symbol)) else {
            return Ok(left);
        };
        let right = self.sum()?;
        // C would compare the first comparison's 0 or 1, which nobody means.
        if COMPARISONS.iter().any(|(symbol, _)| self.rest.trim_start().starts_with(symbol)) {
            return Err("comparisons do not chain; join them with &&".into());
        }
        Ok(Expr::Apply(Operator::Compare(holds), Box::new([left, right])))
    }

    fn sum(&mut self) -> Parsed {
        self.chain(&[("+", Operator::Add), ("-", Operator::Subtract)], Self::product)
    }

    fn product(&mut self) -> Parsed {
        use Operator::{Divide, Multiply, Remainder};
        self.chain(&[("*", Multiply), ("/", Divide), ("%", Remainder)], Self::atom)
    }

    fn atom(&mut self) -> Parsed {
        if self.take("-") {
            return Ok(Expr::Apply(Operator::Subtract, Box::new([Expr::Number(0), self.atom()?])));
        }
        if self.take("!") {
            let is_zero = Operator::Compare([false, true, false]);
            return Ok(Expr::Apply(is_zero, Box::new([Expr::Number(0), self.atom()?])));
        }
        if self.take("(") {
            return self.either().and_then(|inner| self.require(")").map(|()| inner));
        }
        let start = self.rest.trim_start();
        let (word, rest) = start.split_at(start.find(|c| !is_word(c)).unwrap_or(start.len()));
        if word.is_empty() {
            return Err(self.expected("a number or an axis"));
        }
        self.rest = rest;
        if !is_identifier(word) {
            let number = word.replace('_', "").parse();
            return number
                .map(Expr::Number)
                .map_err(|_| format!("`{word}` is not a 64-bit integer"));
        }
        if !self.take("(") {
            return Ok(Expr::Axis(word.into()));
        }
        let operator = match word {
            "min" => Operator::Min,
            "max" => Operator::Max,
            "ceil_div" => Operator::CeilDiv,
            _ => return Err(format!("no function `{word}`; there are min, max and ceil_div")),
        };
        let (left, (), right, ()) =
            (self.either()?, self.require(",")?, self.either()?, self.require(")")?);
        Ok(Expr::Apply(operator, Box::new([left, right])))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{SeedableRng, seq::IndexedRandom};

    fn value(text: &str) -> Result<i64, String> {
        Expr::parse(text)?.value(&[("n".to_string(), 1000)].into())
    }

    #[test]
    fn operators_bind_as_in_c() {
        assert_eq!(value("2 + 3 * n - 10 - 1"), Ok(2991));
        assert_eq!(value("(2 + 3) * -n / 7 % 5"), Ok(-4));
        assert_eq!(value("ceil_div(n, 256) + min(n, 1_0) * max(1, 2)"), Ok(24));
        assert_eq!(value("ceil_div(-7, 2) + ceil_div(8, 2)"), Ok(1));
    }

    #[test]
    fn conditions_give_one_or_zero_and_stop_once_decided() {
        let against = |right| {
            ["<", "<=", "==", "!=", ">=", ">"]
                .map(|sign| value(&format!("n {sign} {right}")).unwrap())
        };
        assert_eq!(
            [999, 1000, 1001].map(against),
            [[0, 0, 0, 1, 1, 1], [0, 1, 1, 0, 1, 0], [1, 1, 0, 1, 0, 0]]
        );
        assert_eq!(value("n % 8 == 0 && !(n > 5) || 7 && n"), Ok(1));
        assert_eq!([value("0 && n / 0"), value("n || n / 0")], [Ok(0), Ok(1)]);
    }

    #[test]
    fn each_fault_is_named() {
        for (text, fault) in [
            ("n / (n - 1000)", "division by zero"),
            ("n * n * n * n * n * n * n", "overflows"),
            ("m", "no axis `m`"),
            ("n << 2", "expected a number or an axis at `< 2`"),
            ("n = 2", "expected an operator"),
            ("1 < n < 5", "join them with &&"),
            ("1.5", "at `.5`"),
            ("1e6", "not a 64-bit integer"),
            ("min(n)", "expected `,`"),
            (&"(".repeat(5000), "at most 1000"),
        ] {
            assert!(value(text).unwrap_err().contains(fault), "{text}");
        }
    }

    #[test]
    fn brackets_never_change_the_value_of_random_text() {
        let pieces =
            ["n", "0", "9223372036854775807", "-", "*", "/", "%", "ceil_div(n,", "-1)", "é"];
        let mut random = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(1);
        let mut valid = 0;
        for length in (0..20_000).map(|index| index % 8) {
            let text: String = (0..length).map(|_| *pieces.choose(&mut random).unwrap()).collect();
            if let Ok(plain) = value(&text) {
                assert_eq!(value(&format!("({text})")), Ok(plain));
                valid += 1;
            }
        }
        assert!(valid > 100);
    }
}
