package row

import (
	"bytes"
	"encoding/binary"
)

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
	if kind == Time {
		text, c.Negative = bytes.CutPrefix(text, []byte("-"))
		if len(text) > 2 && text[2] != ':' && text[0]-'0' <= 9 {
			c.Hour, text = 100*uint16(text[0]-'0'), text[1:]
		}
		return c.parseTime(text)
	}
	if len(text) < len("2026-01-31") {
		return false
	}
	century, centuryOK := parseDigits(text[:2])
	year, month, day, ok := parseTriple(text[2:], '-')
	c.Year, c.Month, c.Day, text = uint16(century)*100+uint16(year), month, day, text[10:]
	if kind == Date {
		return ok && centuryOK && len(text) == 0
	}
	return ok && centuryOK && len(text) > 0 && text[0] == ' ' && c.parseTime(text[1:])
}

func (c *Clock) parseTime(text []byte) bool {
	if len(text) < len("23:59:07") {
		return false
	}
	hour, minute, second, ok := parseTriple(text, ':')
	c.Hour, c.Minute, c.Second, text = c.Hour+uint16(hour), minute, second, text[8:]
	if len(text) == 0 || !ok {
		return ok
	}
	fraction, ok := parseDigits(text[1:])
	if !ok || text[0] != '.' || len(text) > 7 {
		return false
	}
	c.Micro = uint32(fraction) * powersOfTen[7-len(text)]
	return true
}

// parseTriple reads the first eight bytes of text as in 23:59:07, all at once.
func parseTriple(text []byte, separator byte) (a, b, c uint8, ok bool) {
	const separators = 0x0000010000010000
	word := binary.LittleEndian.Uint64(text) ^ (0x3030003030003030 | uint64(separator)*separators)
	// A digit is now 0 to 9, so adding 6 carries nothing into its high half.
	ok = (word|(word+0x0606060606060606))&0xf0f0f0f0f0f0f0f0 == 0 && word&(0xff*separators) == 0
	word = word*10 + word>>8
	return uint8(word), uint8(word >> 24), uint8(word >> 48), ok
}

// parseDigits reads a number of 1 to 18 digits.
func parseDigits(text []byte) (n uint64, ok bool) {
	for _, b := range text {
		if b -= '0'; b > 9 {
			return 0, false
		}
		n = n*10 + uint64(b)
	}
	return n, len(text) > 0 && len(text) <= 18
}
