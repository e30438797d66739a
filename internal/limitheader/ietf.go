package limitheader

import (
	"slices"
	"strconv"
	"strings"

	"github.com/dunglas/httpsfv"
)

// readCombined reads the RateLimit field: a dictionary in draft 7, a list of
// named items from draft 8 on.
func (p *parser) readCombined(lines []string) {
	if len(lines) == 0 {
		return
	}
	if list, err := httpsfv.UnmarshalList(lines); err == nil {
		for _, member := range list {
			if item, ok := member.(httpsfv.Item); ok && nameOf(item) != "" {
				p.observation(nameOf(item)).fill(Absent, param(item, "r"), param(item, "t"))
			}
		}
	} else if dict, err := httpsfv.UnmarshalDictionary(lines); err == nil {
		p.observation("").fill(entry(dict, "limit"), entry(dict, "remaining"), entry(dict, "reset"))
	}
}

// fill leaves alone what the separate headers of the same reply gave.
func (o *Observation) fill(limit, remaining, reset int) {
	if limit != Absent {
		o.Limit = limit
	}
	if remaining != Absent {
		o.Remaining = remaining
	}
	if reset != Absent {
		o.Reset = delta(seconds(float64(reset)))
	}
}

// readPolicies adds quota and window to the limits already read. A policy with
// no state beside it is only advice, and is dropped.
func (p *parser) readPolicies(lines []string) {
	if len(lines) == 0 {
		return
	}
	if len(lines) == 1 {
		// The usual "60;w=60" arrives with every reply, and needs no allocation.
		if quota, window, ok := strings.Cut(lines[0], ";w="); ok {
			q, quotaErr := strconv.Atoi(quota)
			w, windowErr := strconv.Atoi(window)
			if quotaErr == nil && windowErr == nil {
				p.applyPolicy("", q, w)
				return
			}
		}
	}
	list, err := httpsfv.UnmarshalList(lines)
	if err != nil {
		return
	}
	for _, member := range list {
		item, ok := member.(httpsfv.Item)
		if !ok {
			continue
		}
		name := nameOf(item)
		if unit, ok := item.Params.Get("qu"); ok && unit != "requests" && unit != httpsfv.Token("requests") {
			p.Limits = slices.DeleteFunc(p.Limits, func(o Observation) bool { return name != "" && o.Name == name })
		} else if name == "" {
			p.applyPolicy("", integer(item), param(item, "w"))
		} else {
			p.applyPolicy(name, param(item, "q"), param(item, "w"))
		}
	}
}

// applyPolicy matches a policy by its name or, in the early drafts, by its quota.
func (p *parser) applyPolicy(name string, quota, window int) {
	for i := range p.Limits {
		o := &p.Limits[i]
		if quota < 0 || o.Name != name || name == "" && o.Limit != quota {
			continue
		}
		o.Limit = quota
		if window > 0 {
			o.Window = min(seconds(float64(window)), LongestWindow)
		}
	}
}

func nameOf(item httpsfv.Item) string {
	switch name := item.Value.(type) {
	case string:
		return strings.ToLower(name)
	case httpsfv.Token:
		return strings.ToLower(string(name))
	}
	return ""
}

func integer(item httpsfv.Item) int {
	if n, ok := item.Value.(int64); ok {
		return clampCount(n)
	}
	return Absent
}

func param(item httpsfv.Item, key string) int {
	value, _ := item.Params.Get(key)
	return integer(httpsfv.Item{Value: value})
}

func entry(dict *httpsfv.Dictionary, key string) int {
	member, _ := dict.Get(key)
	item, _ := member.(httpsfv.Item)
	return integer(item)
}
