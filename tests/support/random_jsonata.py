"""Seeded JSONata: calls of each built-in function, regular expressions, and whole expressions."""

# ruff: noqa: RUF001, SIM905

import json

DATA = {
    "n": 3,
    "half": 2.5,
    "s": "a b",
    "none": None,
    "empty": [],
    "one": [7],
    "nest": [[1, 2], [3], []],
    "o": {"z": 1, "10": "ten", "2": [2], "k": None},
    "rows": [
        {"k": 2, "s": "b", "tags": ["x", "y"], "o": {"k": 1}},
        {"k": 1, "s": "😀", "tags": []},
        {"k": 2, "s": "\uff21", "tags": ["x"], "o": {"k": 0.5}},
        {"s": "b", "none": None},
    ],
}
_LETTERS = [*'aaabbbcABk019  ,.-_$%/+=&"\\\n\r\t', *"éÉßıİſΣς٣\xa0\u2028\u212a\x01\x7f😀"]
_ANYTHING = [*DATA, *"missing null true false [] {} $sum /a/ rows.k rows[0]".split()]
_FUNCTIONS = """$string $number $boolean $not $count $uppercase $round $sum $exists $append $type
    /b/ $substring(?,1) $pad(?,3,'.') $join(?,'-') $round(?,1) ($string~>$length) function(){1}
    function($v){$v} function($v,$i){$i} function($v,$i,$a){$count($a)} function($v){$v.k}
    function($a,$b){$a>$b} function($a,$b){$a.k>$b.k} function($a,$b){$a.k<=$b.k}
    function($a,$b){$a-$b} function($a,$b){$a&$b} function($a,$b,$i,$all){[$a,$i]}
    function($v){$string($v)} function($v)<n:n>{$v*2} function($a,$b){$a.s>$b.s}""".split()
_NUMERALS = (
    """0 -0 007 1.50 1e3 1E-2 1e400 .5 5. +1 1_0 0x1F 0X1f 0b11 0o17 -0x1 NaN Infinity ٣""".split()
)
_URLS = "a%20b %41%2F%3f%23%25 %C3%A9 %c3 % %zz a+b %F0%9F%98%80 %ED%A0%80 %252F".split()
_BASE64 = ["", "YQ==", "YQ", "YWI=", "w6k=", "_-8=", "/+8=", "YW\nJj", "Y", "YQ==YQ==", "Y*Q="]
_INTEGER_PICTURES = (
    "1 001 #,##0 0,000 #'##0 #’##0 #,##,##0 00-00 1;o w W Ww w;o a A i I ١ # x".split()
)
_COMPONENTS = """Y Y0001 Y01 Y,2 Y,2-2 YI Yw M M01 MNn MN,3-3 MNn,*-3 Mn,3 Mi D D01 D1o Dwo d d001
    F FNn FNn,3-3 F1 W W01 w X X0001 x xNn H H01 h h01 P PN Pn m m1 s f f1 f001 f01 Z Z0 Z0000
    Z01:01t z C E Q Q1 H,3 DN""".split()
_TIME_PICTURES = [
    "[Y0001]-[M01]-[D01]T[H01]:[m01]:[s01].[f001][Z01:01]",
    "[Y0001][M01][D01][H01][m01][s01]",
    "[D1o] [MNn] [Y]",
    "[FNn], [D] [MNn,3-3] [Y] [h]:[m] [P] [z]",
    "[M]/[D]/[Y01] [h01]:[m01] [PN]",
    "[Y]-[d]",
    "[Y]-[d] [H]",
    "[D].[Mi].[YI] ([H]+[m].[s].[f1]) [Z0000]",
    "[Dwo] of [MNn], [Y]",
    "[Y]-[W]",
    "[Y] [D]",
    "[Y]",
]
_PARAMETERS = {
    "number": "abs ceil floor sqrt",
    "numbers": "sum max min average",
    "text": "length lowercase uppercase trim base64encode encodeUrl encodeUrlComponent error",
    "any": "boolean not exists type keys spread clone count reverse distinct",
    "any flag?": "string",
    "flag text?": "assert",
    "numeral": "number",
    "base64": "base64decode",
    "url": "decodeUrl decodeUrlComponent",
    "number small?": "round formatBase",
    "number small": "power",
    "text small small?": "substring",
    "text small short?": "pad",
    "text short": "substringBefore substringAfter",
    "text sought": "contains",
    "text regex small?": "match",
    "text sought small?": "split",
    "text sought replacement small?": "replace",
    "texts short?": "join",
    "number number_picture symbols?": "formatNumber",
    "number integer_picture": "formatInteger",
    "written_integer": "parseInteger",
    "millis time_picture? zone?": "fromMillis",
    "written_time": "toMillis",
    "list function": "map filter",
    "list function?": "single sort",
    "list function any?": "reduce",
    "object function": "each sift",
    "list list? list?": "zip",
    "any any": "append",
    "any name": "lookup",
    "objects": "merge",
    "source any?": "eval",
}
PARAMETERS = {name: kinds.split() for kinds, names in _PARAMETERS.items() for name in names.split()}
# Their results differ from run to run, so only what is constant in them is compared.
UNSTABLE = {
    "random": "$random() >= 0 and $random() < 1",
    "shuffle": "[$sort($shuffle([1..9])), $shuffle(n), $shuffle(missing)]",
    "millis": "$millis() = $toMillis($now())",
    "now": "$now('[H]:[m] [Z]', '+0530') = $fromMillis($millis(), '[H]:[m] [Z]', '+0530')",
}


class RandomJsonata:
    def __init__(self, rng):
        self._rng, self._pick = rng, lambda *choices: rng.choice(choices)

    def call(self, name):
        """Most arguments are of the right type."""
        if name in UNSTABLE:
            return UNSTABLE[name]
        arguments = []
        for kind in PARAMETERS[name]:
            if kind.endswith("?") and self._rng.random() < 0.35:
                break
            is_odd = self._rng.random() < 0.06
            odd = self._listed if name == "pad" else self.any  # A long number would be megabytes.
            arguments.append(odd() if is_odd else getattr(self, kind.rstrip("?"))())
        if arguments and self._rng.random() < 0.05:
            return f"({arguments[0]}).${name}({', '.join(arguments[1:])})"
        return f"${name}({', '.join(arguments)})"

    def expression(self, depth=3):
        if depth == 0 or self._rng.random() < 0.15:
            return self._pick(*_ANYTHING, *"rows k k s o tags $ $v * ** 0 1 -1 'b' 0.5".split())
        shapes = """A.B A.B A[B] A[B] A[] A[0] A[-1] A[-0.5] A[[0..1]] (A) [A] [A,B] [[A]] {'a':A}
            A{s:B} {A:B} A^(B) A^(>k,s) A=B A!=B A<B A>=B A+B A-B A*B A/B A%B -A A&B A_in_B A_and_B
            A_or_B A?B:C A?B A??B A?:B ($v:=A;B) rows#$v.A rows@$v.A rows.o.%.A rows[A].B A~>$count
            A~>$string() A~>$substring A~>$lookup A~>/b/ A~>|B|{'a':C}| A~>|B|{},'k'| [1..A]
            $map(A,function($v){B}) ($v:=1;function($w,$v){A}(B)) A/*_*/""".split()
        parts = {ord(letter): self.expression(depth - 1) for letter in "ABC"}
        return self._pick(*shapes).translate(parts | {ord("_"): " "})

    def any(self):
        kinds = (self.number, self.text, self.list, self.object, *[self._listed] * 2)
        return self._pick(*kinds)()

    def _listed(self):
        return self._pick(*_ANYTHING)

    def _several(self, make, most=4):
        return [make() for _ in range(self._rng.randint(0, most))]

    def number(self):
        digits = self._rng.randrange(10 ** self._rng.randint(1, 9))
        sign, places = self._pick("", "", "-"), self._rng.randint(1, 9)
        edges = "0 0.5 1.5 2.5 1.005 0.000001 1e-7 1e15 (0.1+0.2) (1/3) (200/3) 999.995 1000 half"
        return sign + self._pick(str(digits), f"{digits}e-{places}", self._pick(*edges.split()))

    def small(self):
        return str(self._pick(*range(-4, 9), 0, 1, 2, 2, 16, 0.5, 1.5, -1.5, 2.5))

    def flag(self):
        return self._pick("true", "false")

    def text(self, most=8):
        letters = self._pick(_LETTERS, "ab", "abAB 1")
        return json.dumps("".join(self._several(lambda: self._pick(*letters), most)))

    def short(self):
        return self.text(2)

    def name(self):
        return json.dumps(self._pick(*"k s z 2 10 tags".split()))

    def numbers(self):
        return f"[{', '.join(self._several(self._pick(self.number, self.small), 6))}]"

    def texts(self):
        return f"[{', '.join(self._several(self.short))}]"

    def objects(self):
        return f"[{', '.join(self._several(self.object))}]"

    def list(self):
        mixed = "[1, true, 1.0, '1', [1], [true], {'k': 1}, {'k': true}, null, 0, false, [1]]"
        made = self._pick(self.numbers, self.texts, self.objects)()
        return self._pick(made, made, made, "rows", "rows.s", "[1..4]", "nest", mixed)

    def object(self):
        values = (self.small, self.small, self.number, self.short, self._listed)
        members = dict(self._several(lambda: (self.name(), self._pick(*values)())))
        return "{" + ", ".join(f"{name}: {value}" for name, value in members.items()) + "}"

    def function(self):
        return self._pick(*_FUNCTIONS)

    def source(self):
        return json.dumps(self.expression(1))

    def numeral(self):
        return json.dumps(self._pick(*_NUMERALS, " 1", "1\n", "", self.number()))

    def url(self):
        return json.dumps("".join(self._several(lambda: self._pick(*_URLS), 2)))

    def base64(self):
        return json.dumps(self._pick(*_BASE64))

    def sought(self):
        return self._pick(self.short, self.regex, self.regex)()

    def regex(self):
        return f"/{self._pattern(2)}/{self._pick('', '', 'i', 'm')}"

    def _pattern(self, depth):
        atoms = r"""a a a b b A k é . . \d \w \W \s \S \b \B ^ $ [ab] [^a] [a-z] [^a-z] [\w-]
            [^\W1] [^] \. \n \x61 \u00e9 \cJ \1 😀 [^\x00-\x7f] a{,2} [[:alpha:]] [a&&b] \p{L}
            (?i)""".split()

        def piece():
            atom = self._pick(*atoms)
            if depth and self._rng.random() < 0.4:
                opening = self._pick(*"( ( ( ( (?: (?: (?= (?! (?<= (?<!".split())
                atom = f"{opening}{self._pattern(depth - 1)})"
            return atom + self._pick(*[""] * 9, *"* + + ? *? +? ?? {2} {1,2} {0,}".split())

        options = [piece() + "".join(self._several(piece, 1)) for _ in range(self._pick(1, 1, 2))]
        return "|".join(options)

    def replacement(self):
        pieces = self._several(lambda: self._pick(*r"$0 $1 $2 $10 $01 $$ $ $a \1 x 0".split()))
        shown = "function($m) { $string([$m.match, $m.start, $m.end, $m.groups]) }"
        first = "function($m) { '<' & $m.groups[0] & '>' }"
        return self._pick(*[json.dumps("".join(pieces))] * 3, shown, first)

    def number_picture(self):
        def part():
            whole = self._pick("0", "0", "#", "000", "#,##0", "#,###", "0,0", "#,##,##0", "", "0#")
            fraction = self._pick("", "", ".00", ".0#", ".##", ".9", ".", ".000", ".0,0")
            ending = self._pick(*[""] * 6, "%", "‰", "e0", "e00", " each", "eur", ")", "%%")
            return self._pick("", "", "", "", "$", "(", "fee ") + whole + fraction + ending

        return json.dumps(";".join(part() for _ in range(self._pick(1, 1, 1, 2))))

    def symbols(self):
        swapped = "{'decimal-separator': ',', 'grouping-separator': '.'}"
        return self._pick("{}", "{}", swapped, "{'minus-sign': '~'}", "{'percent': ')'}")

    def integer_picture(self):
        return json.dumps(self._pick(*_INTEGER_PICTURES))

    def written_integer(self):
        picture, number = self.integer_picture(), self._rng.randrange(10 ** self._pick(1, 2, 4, 5))
        written = f"$formatInteger({number}, {picture})"
        return f"{self._pick(*[written] * 6, self.numeral())}, {picture}"

    def millis(self):
        new_year = (self._rng.randint(1, 60) * 365.25 + self._rng.uniform(-5, 5)) * 86_400_000
        far = self._rng.randrange(-(5 * 10**13), 2 * 10**14)
        return str(self._pick(int(new_year), self._rng.randrange(2 * 10**12), far, self.number()))

    def zone(self):
        return json.dumps(self._pick(*"0000 +0100 -0800 +0530 +0530 -0500 -0330 +05:30 Z".split()))

    def time_picture(self):
        parts = self._several(lambda: f"[{self._pick(*_COMPONENTS)}]{self._pick(*'-: ', '', '[[')}")
        return json.dumps(self._pick("".join(parts), "".join(parts), self._pick(*_TIME_PICTURES)))

    def written_time(self):
        if self._rng.random() < 0.6:
            picture = json.dumps(self._pick(*_TIME_PICTURES))
            return f"$fromMillis({self.millis()}, {picture}, {self.zone()}), {picture}"
        day = self._pick(
            *"2024 2024-02 2024-02-29 1969-12-31 0099-01-01 2023-02-29 20240131".split()
        )
        time = self._pick("", "T23:59:59", "T23:59:59", "T24:00:00", "T10:00", " 10:00:00")
        fraction = self._pick("", "", ".5", ".001", ".9999", f".{self._rng.randrange(1000):03}")
        return json.dumps(
            day + time + fraction + self._pick("", "Z", "Z", "+05:30", "-0330", "+01")
        )
