package main

func Example() {
	main()
	// Output:
	// attempt 1 failed, retrying
	// attempt 2 failed, retrying
	// sent to first@example.com
	// the quota is spent: 402 tier_required
}
