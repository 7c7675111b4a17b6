//! Reads an expression.

use kernmark_host::tokens::{is_identifier, is_in_word};

use super::tree::{Expr, Operator};

/// The longest expression, which also bounds how deeply one nests.
const MAX_LENGTH: usize = 1000;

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
        parsed.map_err(|why| format!("`{text}` is not an expression: {why}"))
    }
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

type Function = fn(f64) -> f64;

const FUNCTIONS: [(&str, Function); 6] = [
    ("sqrt", f64::sqrt),
    ("exp", f64::exp),
    ("log", f64::ln),
    ("log2", f64::log2),
    ("floor", f64::floor),
    ("ceil", f64::ceil),
];

impl<'a> Parser<'a> {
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
        if let Some(quote) = ["'", "\""].into_iter().find(|quote| self.take(quote)) {
            let (word, rest) = self.rest.split_once(quote).ok_or("a quote is never closed")?;
            self.rest = rest;
            return Ok(Expr::Word(word.into()));
        }
        let word = self.word()?;
        if !is_identifier(word) {
            return number(word);
        }
        if !self.take("(") {
            return Ok(Expr::Axis(word.into()));
        }
        let call = self.arguments_of(word)?;
        self.require(")").map(|()| call)
    }

    /// A name or a number.
    fn word(&mut self) -> Result<&'a str, String> {
        let start = self.rest.trim_start();
        let is_number = start.starts_with(|c: char| c.is_ascii_digit() || c == '.');
        let belongs = |(offset, c): &(usize, char)| {
            let is_exponents_sign = "+-".contains(*c) && start[..*offset].ends_with(['e', 'E']);
            is_in_word(*c) || is_number && (*c == '.' || is_exponents_sign)
        };
        let end = start.char_indices().find(|next| !belongs(next)).map(|(offset, _)| offset);
        let (word, rest) = start.split_at(end.unwrap_or(start.len()));
        if word.is_empty() {
            return Err(self.expected("a number or an axis"));
        }
        self.rest = rest;
        Ok(word)
    }

    fn arguments_of(&mut self, function: &str) -> Parsed {
        if let Some((_, apply)) = FUNCTIONS.iter().find(|(name, _)| *name == function) {
            return Ok(Expr::Function(*apply, Box::new(self.either()?)));
        }
        let operator = match function {
            "sizeof" => return Ok(Expr::SizeOf(self.word()?.into())),
            "min" => Operator::Min,
            "max" => Operator::Max,
            "ceil_div" => Operator::CeilDiv,
            "pow" => Operator::Power,
            _ => {
                let others = FUNCTIONS.map(|(name, _)| name).join(", ");
                return Err(format!(
                    "no function `{function}`; there are min, max, ceil_div, pow, {others} and sizeof"
                ));
            }
        };
        let left = self.either()?;
        self.require(",")?;
        Ok(Expr::Apply(operator, Box::new([left, self.either()?])))
    }
}

/// A decimal point or an exponent makes it floating.
fn number(word: &str) -> Parsed {
    let digits = word.replace('_', "");
    if !digits.contains(['.', 'e', 'E']) {
        let integer = digits.parse().map(Expr::Number);
        return integer.map_err(|_| format!("`{word}` is not a 64-bit integer"));
    }
    let float = digits.strip_suffix('f').unwrap_or(&digits).parse::<f64>().ok();
    let finite = float.filter(|value| value.is_finite());
    finite.map(Expr::Float).ok_or_else(|| format!("`{word}` is not a number"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use kernmark_core::axis::{AxisValue, Point};
    use rand::{SeedableRng, seq::IndexedRandom};

    fn point() -> Point {
        [("n".into(), AxisValue::Integer(1000)), ("t".into(), AxisValue::Word("bf16".into()))]
            .into()
    }

    fn value(text: &str) -> Result<i64, String> {
        Expr::parse(text)?.integer(&point())
    }

    #[test]
    fn a_decimal_point_makes_it_floating_as_in_c() {
        let float = |text| {
            let (expr, point) = (Expr::parse(text).unwrap(), point());
            let outcome = expr.evaluate(&point).unwrap();
            (outcome.value.float().unwrap(), outcome.dropped_a_remainder)
        };
        assert_eq!(float("1.0 / sqrt(n / 10)"), (0.1, false));
        assert_eq!(float("1 / n * 2.5f"), (0.0, true));
        assert_eq!(float("1e-3 * n + .5 - pow(2, -1)"), (1.0, false));
        assert_eq!(value("1e6 + floor(log2(n))"), Ok(1_000_009));
    }

    #[test]
    fn words_are_compared_and_types_have_sizes() {
        assert_eq!(value("sizeof(t) * n + sizeof(f64)"), Ok(2008));
        assert_eq!([value("t == 'bf16'"), value("t != \"bf16\"")], [Ok(1), Ok(0)]);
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
            ("1.5", "not a 64-bit integer"),
            ("1.2.3", "not a number"),
            ("sqrt(-n)", "the value is NaN"),
            ("2 * t", "`bf16` is a word"),
            ("sizeof(f33)", "did you mean `f32`?"),
            ("min(n)", "expected `,`"),
            (&"(".repeat(5000), "at most 1000"),
        ] {
            assert!(value(text).unwrap_err().contains(fault), "{text}");
        }
    }

    #[test]
    fn brackets_never_change_the_value_of_random_text() {
        let pieces = [
            "n",
            "0",
            "9223372036854775807",
            "-",
            "*",
            "/",
            "%",
            "ceil_div(n,",
            "-1)",
            "é",
            "1.5",
            "e",
            "sqrt(",
            "sizeof(t)",
            "'",
            "<",
            "!",
        ];
        let mut random = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(1);
        let mut valid = 0;
        for length in (0..50_000).map(|index| index % 8) {
            let text: String = (0..length).map(|_| *pieces.choose(&mut random).unwrap()).collect();
            if let Ok(plain) = value(&text) {
                assert_eq!(value(&format!("({text})")), Ok(plain));
                valid += 1;
            }
        }
        assert!(valid > 100);
    }
}
