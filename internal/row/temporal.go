package row

import "encoding/binary"

// The readers in this file fill a Clock that holds only its Scale. They get
// cells of the width that the plan fixed, and leave range checks to Clock.valid.

// outOfRange is a Micro that makes a Clock invalid.
const outOfRange = 1e6

// fractionWidth is the size of the fraction in the formats of MySQL 5.6 and later.
func fractionWidth(scale int) int { return (scale + 1) / 2 }

// microsIn converts that fraction: two decimal digits to a byte.
func microsIn(fraction []byte) uint32 {
	switch len(fraction) {
	case 0:
		return 0
	case 1:
		return uint32(fraction[0]) * 1e4
	case 2:
		return uint32(binary.BigEndian.Uint16(fraction)) * 100
	default:
		return uint32(fraction[0])<<16 | uint32(fraction[1])<<8 | uint32(fraction[2])
	}
}

func (c *Clock) readDate(cell []byte) {
	n := littleEndian(cell)
	c.Year, c.Month, c.Day = uint16(n>>9), uint8(n>>5&15), uint8(n&31)
}

func (c *Clock) readDateTime(cell []byte) {
	c.unpackDateTime(uint64(cell[0]^0x80)<<32 | uint64(binary.BigEndian.Uint32(cell[1:])))
	c.Micro = microsIn(cell[5:])
}

// unpackDateTime takes apart 17 bits of year*13+month, 5 of day and 17 of time.
func (c *Clock) unpackDateTime(n uint64) {
	months := uint32(n >> 22)
	c.Year, c.Month, c.Day = uint16(months/13), uint8(months%13), uint8(n>>17&31)
	c.Hour, c.Minute, c.Second = uint16(n>>12&31), uint8(n>>6&63), uint8(n&63)
}

func (c *Clock) readTimestamp(cell []byte) {
	c.Micro = microsIn(cell[4:])
	c.setUnix(binary.BigEndian.Uint32(cell))
}

// readTime reads one biased number, so a negative time has a negated fraction too.
func (c *Clock) readTime(cell []byte) {
	fractionBits := 8 * uint(len(cell)-3)
	n := c.takeSign(int64(bigEndian(cell)) - 0x800000<<fractionBits)
	c.Micro = uint32(n&(1<<fractionBits-1)) * powersOfTen[6-fractionBits/4]
	c.unpackTime(n >> fractionBits)
}

func (c *Clock) unpackTime(n uint64) {
	c.Hour, c.Minute, c.Second = uint16(n>>12), uint8(n>>6&63), uint8(n&63)
}

func (c *Clock) takeSign(n int64) uint64 {
	if c.Negative = n < 0; c.Negative {
		return -uint64(n)
	}
	return uint64(n)
}

// Before 5.6, MySQL stored the decimal numbers hhmmss and yyyymmddhhmmss. MariaDB
// 5.3 added fractions in a format of its own, under the same type codes.
var (
	oldTimeWidths     = [7]int{3, 4, 4, 5, 5, 5, 6}
	oldDateTimeWidths = [7]int{8, 6, 6, 7, 7, 7, 8}
)

func (c *Clock) readOldTime(cell []byte) {
	if c.Scale == 0 {
		c.setDecimalTime(c.takeSign(signed(cell)))
		return
	}
	const bias = 839 * 3600
	unit := int64(powersOfTen[c.Scale])
	seconds := c.takeOldFraction(c.takeSign(int64(bigEndian(cell)) - bias*unit))
	c.setSeconds(uint32(min(seconds, bias)))
}

func (c *Clock) readOldDateTime(cell []byte) {
	var year uint64
	if c.Scale == 0 {
		n := littleEndian(cell)
		c.setDecimalTime(n % 1e6)
		year, c.Month, c.Day = n/1e10, uint8(n/1e8%100), uint8(n/1e6%100)
	} else {
		seconds := c.takeOldFraction(bigEndian(cell))
		c.setSeconds(uint32(seconds % secondsPerDay))
		days := seconds / secondsPerDay
		year, c.Month, c.Day = days/32/13, uint8(days/32%13), uint8(days%32)
	}
	c.Year = uint16(min(year, 10000))
}

func (c *Clock) readOldTimestamp(cell []byte) {
	if c.Scale == 0 {
		c.setUnix(binary.LittleEndian.Uint32(cell))
		return
	}
	c.Micro = uint32(min(bigEndian(cell[4:])*uint64(powersOfTen[6-c.Scale]), outOfRange))
	c.setUnix(binary.BigEndian.Uint32(cell))
}

func (c *Clock) takeOldFraction(n uint64) (seconds uint64) {
	unit := uint64(powersOfTen[c.Scale])
	c.Micro = uint32(n%unit) * powersOfTen[6-c.Scale]
	return n / unit
}

func (c *Clock) setDecimalTime(n uint64) {
	c.Hour, c.Minute, c.Second = uint16(n/1e4), uint8(n/100%100), uint8(n%100)
}

// parse reads a value of the text protocol.
func (c *Clock) parse(kind Kind, text []byte) bool {
	p := digitParser{text: text}
	if kind != Time {
		c.Year, c.Month, c.Day = uint16(p.take(0, 4)), uint8(p.take('-', 2)), uint8(p.take('-', 2))
	}
	switch {
	case kind == Date:
		return p.done()
	case kind != Time:
		c.Hour = uint16(p.take(' ', 2))
	default:
		if c.Negative = len(text) > 0 && text[0] == '-'; c.Negative {
			p.text = text[1:]
		}
		if len(p.text) > 2 && p.text[2] != ':' {
			c.Hour = 100 * uint16(p.take(0, 1))
		}
		c.Hour += uint16(p.take(0, 2))
	}
	c.Minute, c.Second = uint8(p.take(':', 2)), uint8(p.take(':', 2))
	if digits := len(p.text) - 1; digits > 0 && digits <= 6 {
		c.Micro = p.take('.', digits) * powersOfTen[6-digits]
	}
	return p.done()
}

type digitParser struct {
	text   []byte
	failed bool
}

// take reads the separator, unless that is 0, and then a number of that many digits.
func (p *digitParser) take(separator byte, digits int) (n uint32) {
	start := min(int(separator), 1)
	if len(p.text) < start+digits || start == 1 && p.text[0] != separator {
		p.failed = true
		return 0
	}
	for _, b := range p.text[start : start+digits] {
		p.failed = p.failed || b-'0' > 9
		n = n*10 + uint32(b-'0')
	}
	p.text = p.text[start+digits:]
	return n
}

func (p *digitParser) done() bool { return !p.failed && len(p.text) == 0 }
