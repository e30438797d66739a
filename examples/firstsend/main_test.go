package main

func Example() {
	main()
	// Output:
	// pending signer@example.com
}
